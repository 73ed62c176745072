package admin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/cell"
)

// fakeCell notes the change that it is asked for, and answers with err.
type fakeCell struct {
	asked string
	err   error
}

func (*fakeCell) Status() cell.Status { return cell.Status{Node: "a", Leader: "a", Term: 7} }

func (c *fakeCell) Add(_ context.Context, name, address string) error {
	c.asked = "add " + name + " " + address
	return c.err
}

func (c *fakeCell) Remove(_ context.Context, name string) error {
	c.asked = "remove " + name
	return c.err
}

func (c *fakeCell) TransferLeader(name string) (string, error) {
	c.asked = "transfer " + name
	return "b", c.err
}

func TestCellRoutes(t *testing.T) {
	users, err := auth.New([]auth.UserSpec{auth.Guest()})
	if err != nil {
		t.Fatal(err)
	}
	logger := slog.New(slog.DiscardHandler)
	for _, tc := range []struct {
		name, request, body string
		err                 error
		asked, want         string
	}{
		{name: "adds", request: "PUT /nodes/d", body: `{"address":"h:1"}`, asked: "add d h:1", want: "201 "},
		{name: "refuses a name that no node can have", request: "PUT /nodes/d,e", body: `{"address":"h:1"}`, want: "400 "},
		{name: "refuses an address that cannot be dialled", request: "PUT /nodes/d", body: `{"address":"0.0.0.0:1"}`, want: "400 "},
		{name: "removes", request: "DELETE /nodes/d", asked: "remove d", want: "204 "},
		{name: "hands over to any", request: "POST /transfer-leader", asked: "transfer ", want: `202 {"from":"a","to":"b","term":7}`},
		{name: "hands over to one", request: "POST /transfer-leader", body: `{"node":"b"}`, asked: "transfer b", want: "202 "},
		{name: "refuses a misspelt key", request: "POST /transfer-leader", body: `{"name":"b"}`, want: "400 "},
		{name: "refuses two objects", request: "POST /transfer-leader", body: `{} {"node":"b"}`, want: "400 "},
		{name: "refuses half an object", request: "POST /transfer-leader", body: `{"node":`, want: "400 "},
		{name: "refuses a huge body", request: "PUT /nodes/d", body: `{"address":"` + strings.Repeat("h", maxCellBodyBytes) + `"}`, want: "400 "},
		{name: "blames the caller for what is unsafe", request: "DELETE /nodes/d", err: fmt.Errorf("%w: no", cell.ErrRefused), asked: "remove d", want: "400 "},
		{name: "asks for patience when deposed", request: "DELETE /nodes/d", err: cell.ErrNotLeader, asked: "remove d", want: "503 "},
		{name: "says that a slow change may yet happen", request: "DELETE /nodes/d", err: context.DeadlineExceeded, asked: "remove d", want: "may yet take effect"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			fake, mux, response := &fakeCell{err: tc.err}, http.NewServeMux(), httptest.NewRecorder()
			routeCell(mux, Options{Cell: fake, Gate: gate.New(users, logger), Logger: logger})
			method, path, _ := strings.Cut(tc.request, " ")
			request := httptest.NewRequest(method, cellPath+path, strings.NewReader(tc.body))
			request.RemoteAddr = "127.0.0.1:40000"
			request.SetBasicAuth("guest", "guest")
			mux.ServeHTTP(response, request)
			if got := fmt.Sprint(response.Code, " ", response.Body); fake.asked != tc.asked || !strings.Contains(got, tc.want) {
				t.Errorf("asked %q and answered %s; want %q and %s", fake.asked, got, tc.asked, tc.want)
			}
		})
	}
}

func TestEveryCellMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/cells.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range cellSamples(cell.Status{}) {
		if row := "| `" + s.name + "` | " + s.help + " |"; !strings.Contains(string(page), row) {
			t.Errorf("docs/cells.md lacks the row: %s", row)
		}
	}
}
