package bridge

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/selector"
)

const (
	markPrefix = "from-peer-"
	pathField  = "JMSActiveMQBrokerPath"
	// peerTest is in the selector of all that consumes for a peer.
	peerTest = pathField + " NOT LIKE '%" + markPrefix
)

// mark is added to the path of each message that a peer sends, and taken off
// before the message leaves Weft. The peer's id is there already, but ActiveMQ
// draws a new one at each start.
type mark string

func markOf(peerName string) mark { return mark(markPrefix + digest(peerName)) }

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

func isMark(id wire.BrokerID) bool { return strings.HasPrefix(id.Value, markPrefix) }

// wants is what a set of consumers selects. The zero value is no consumer.
type wants struct {
	all       bool
	selectors []string
}

func (w wants) none() bool { return !w.all && len(w.selectors) == 0 }

func (w *wants) add(selector string) {
	if w.all = w.all || selector == ""; w.all {
		w.selectors = nil
	} else if i, found := slices.BinarySearch(w.selectors, selector); !found {
		w.selectors = slices.Insert(w.selectors, i, selector)
	}
}

// condition joins the selectors. One that converts strings makes all do so.
func (w wants) condition() (text string, converts bool) {
	terms := make([]string, len(w.selectors))
	for i, s := range w.selectors {
		rest, found := strings.CutPrefix(s, selector.ConvertStrings)
		terms[i], converts = "("+rest+"\n)", converts || found // The line break ends a comment.
	}
	return "(" + strings.Join(terms, " OR ") + ")", converts
}

// others returns what is wanted of a queue by all but the peer itself.
func (m mark) others(d destination.Demand) (w wants) {
	if d.Selectors == nil {
		w.all = d.Consumers > d.Bridged
	}
	for _, s := range d.Selectors {
		if !strings.Contains(s, peerTest) {
			w.add(s)
		} else if !strings.Contains(s, string(m)) {
			w.add("") // Quoting another peer's selector, which may quote this one's, would never end.
		}
	}
	return w
}

// selectorFor returns the selector with which to consume what the peer wants. A
// message that came from the peer matches only if none of the rivals wants it.
// What cannot be expressed is left out: the peer then gets more, and selects again.
func (m mark) selectorFor(peer, rivals wants) *selector.Selector {
	text, converts := pathField+" IS NULL OR "+pathField+" NOT LIKE '%"+string(m)+"%'", false
	if rivals.none() {
		text += " OR TRUE"
	} else if !rivals.all {
		var taken string
		taken, converts = rivals.condition()
		text += " OR NOT " + taken + " OR " + taken + " IS NULL"
	}
	if !peer.all {
		wanted, convertsToo := peer.condition()
		text, converts = "("+text+") AND "+wanted, converts || convertsToo
	}
	if converts {
		text = selector.ConvertStrings + text
	}
	everything := wants{all: true}
	if s, err := selector.Parse(text); err == nil {
		return s
	} else if len(rivals.selectors) > 0 {
		return m.selectorFor(peer, everything)
	}
	return m.selectorFor(everything, rivals)
}
