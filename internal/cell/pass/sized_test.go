package pass

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

func TestABodyThatIsClosedAfterItsLastByteHasEnded(t *testing.T) {
	body := io.MultiReader(strings.NewReader("{}"), iotest.ErrReader(http.ErrBodyReadAfterClose))
	in := httptest.NewRequest(http.MethodPost, "/", body)
	in.ContentLength = 2
	sizeBody(in)
	if got, err := io.ReadAll(in.Body); string(got) != "{}" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
