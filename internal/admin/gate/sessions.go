package gate

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"
)

const (
	sessionIdleTime    = 8 * time.Hour
	maxSessions        = 1024
	maxSessionsPerUser = 64
)

// sessions holds the logins that tokens stand for. It has neither a token nor
// a password in the clear: each password is sealed with its token.
type sessions struct {
	mu   sync.Mutex
	byID map[sessionID]*session
}

type sessionID [sha256.Size]byte

type session struct {
	name           string
	sealedPassword []byte
	used           time.Time
}

func idOf(token string) sessionID { return sha256.Sum256([]byte("id " + token)) }

func sealOf(token string) cipher.AEAD {
	key := sha256.Sum256([]byte("key " + token))
	block, _ := aes.NewCipher(key[:]) // Neither fails with a key of this size.
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return seal
}

func (s *sessions) open(name, password string) (token string) {
	token = rand.Text()
	opened := &session{name: name, sealedPassword: sealOf(token).Seal(nil, nil, []byte(password), nil), used: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[sessionID]*session{}
	}
	s.makeRoomFor(name)
	s.byID[idOf(token)] = opened
	return token
}

// makeRoomFor ends the idlest session of a user who is at the limit. If instead the
// broker is, it ends the idlest among the users who have the most.
func (s *sessions) makeRoomFor(name string) {
	held, most := map[string]int{}, 0
	for _, other := range s.byID {
		held[other.name]++
		most = max(most, held[other.name])
	}
	if held[name] >= maxSessionsPerUser {
		s.endIdlest(func(user string) bool { return user == name })
	} else if len(s.byID) >= maxSessions {
		s.endIdlest(func(user string) bool { return held[user] == most })
	}
}

func (s *sessions) endIdlest(among func(user string) bool) {
	var idlest sessionID
	for id, other := range s.byID {
		if found := s.byID[idlest]; among(other.name) && (found == nil || other.used.Before(found.used)) {
			idlest = id
		}
	}
	delete(s.byID, idlest)
}

// use returns a session's credentials, and renews it.
func (s *sessions) use(token string) (name, password string, ok bool) {
	id := idOf(token)
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.byID[id]
	if found == nil || time.Since(found.used) >= sessionIdleTime {
		delete(s.byID, id)
		return "", "", false
	}
	found.used = time.Now()
	opened, err := sealOf(token).Open(nil, nil, found.sealedPassword, nil)
	return found.name, string(opened), err == nil
}

func (s *sessions) close(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, idOf(token))
}
