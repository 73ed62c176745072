package gate

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/auth"
)

var operator = auth.UserSpec{Name: "ops", Password: "right", Tags: []string{auth.TagMonitoring}}

func consoleGate(t *testing.T) *Gate {
	t.Helper()
	users, err := auth.New([]auth.UserSpec{auth.Guest(), operator, {Name: "app", Password: "right"}})
	if err != nil {
		t.Fatal(err)
	}
	return New(users, slog.New(slog.DiscardHandler))
}

func openSession(g *Gate, from, name, password string) (token string, w *httptest.ResponseRecorder) {
	r, w := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	r.RemoteAddr = from
	r.SetBasicAuth(name, password)
	g.OpenSession(w, r)
	var answer struct{ Token string }
	_ = json.Unmarshal(w.Body.Bytes(), &answer) // A refusal has no token.
	return answer.Token, w
}

func withToken(from, token string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = from
	r.Header.Set("Authorization", "Bearer "+token)
	return r
}

func admits(g *Gate, from, token string) bool {
	_, admitted := g.Admit(httptest.NewRecorder(), withToken(from, token))
	return admitted
}

func TestARefusedLoginSaysWhyAndOpensNoDialog(t *testing.T) {
	for _, tc := range []struct{ name, password, want string }{
		{"ops", "wrong", "Not_Authorized"},
		{"", "", "Not_Authorized"},
		{"guest", "guest", "localhost"},
		{"app", "right", "needs one of the tags"},
	} {
		token, w := openSession(consoleGate(t), office, tc.name, tc.password)
		if token != "" || w.Code != http.StatusUnauthorized || !strings.Contains(w.Body.String(), tc.want) || w.Header().Get("WWW-Authenticate") != bearerChallenge {
			t.Errorf("%q got status %d, %v and %s", tc.name, w.Code, w.Header(), w.Body)
		}
	}
}

func TestGuessesAtTheConsoleAreSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := consoleGate(t), time.Now()
		for range freeFailures + 1 {
			openSession(g, stranger, "ops", "wrong")
		}
		if took := time.Since(began); took != firstDelay {
			t.Errorf("the guesses took %v", took)
		}
	})
}

func TestASessionEnds(t *testing.T) {
	replace := func(users ...auth.UserSpec) func(*testing.T, *Gate, string) {
		return func(t *testing.T, g *Gate, _ string) {
			if err := g.users.Replace(users); err != nil {
				t.Fatal(err)
			}
		}
	}
	for name, end := range map[string]func(t *testing.T, g *Gate, token string){
		"at log-out": func(_ *testing.T, g *Gate, token string) {
			g.CloseSession(httptest.NewRecorder(), withToken(office, token))
		},
		"when it is left idle": func(*testing.T, *Gate, string) { time.Sleep(sessionIdleTime) },
		"with its password":    replace(auth.UserSpec{Name: "ops", Password: "new", Tags: operator.Tags}),
		"with its user":        replace(),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := consoleGate(t)
				token, _ := openSession(g, office, "ops", "right")
				for range 2 {
					if time.Sleep(sessionIdleTime - time.Second); !admits(g, office, token) || g.UserName(withToken(office, token)) != "ops" {
						t.Fatal("a session in use has ended")
					}
				}
				end(t, g, token)
				w := httptest.NewRecorder()
				if _, admitted := g.Admit(w, withToken(office, token)); admitted || !strings.Contains(w.Body.String(), "session_ended") {
					t.Errorf("admitted %v, with %s", admitted, w.Body)
				}
			})
		})
	}
}

func TestASessionHasItsUsersRightsOfNow(t *testing.T) {
	g := consoleGate(t)
	local, _ := openSession(g, "127.0.0.1:1", "guest", "guest")
	if !admits(g, "127.0.0.1:2", local) || admits(g, office, local) {
		t.Error("guest's session must work from loopback, and only from there")
	}
	token, _ := openSession(g, office, "ops", "right")
	if err := g.users.Replace([]auth.UserSpec{{Name: "ops", Password: "right", Tags: []string{auth.TagManagement}}}); err != nil {
		t.Fatal(err)
	}
	if user, admitted := g.Admit(httptest.NewRecorder(), withToken(office, token)); !admitted || user.HasTag(auth.TagMonitoring) {
		t.Errorf("admitted %v as %+v", admitted, user)
	}
}

func TestSessionsAreBoundedAndOneUserEndsNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s sessions
		other, first := s.open("other", "x"), s.open("busy", "x")
		for range maxSessions {
			time.Sleep(time.Second)
			s.open("busy", "x")
		}
		_, _, otherLives := s.use(other)
		if _, _, firstLives := s.use(first); firstLives || !otherLives || len(s.byID) != maxSessionsPerUser+1 {
			t.Errorf("the first lives: %v, the other's: %v, of %d", firstLives, otherLives, len(s.byID))
		}
		for i := range maxSessions {
			time.Sleep(time.Second)
			s.open(fmt.Sprint(i%20), "x")
			s.open(fmt.Sprint(i%20), "x")
		}
		if _, _, otherLives = s.use(other); !otherLives || len(s.byID) != maxSessions {
			t.Errorf("among a crowd, the other's lives: %v, of %d", otherLives, len(s.byID))
		}
	})
}
