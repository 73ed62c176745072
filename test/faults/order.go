package faults

// checkOrder looks at each sequence of deliveries that must be in the queue's
// order: all of an exclusive session, the unflagged ones of any other, and the
// first of each message in a queue that never had two consumers.
func (c *checker) checkOrder() {
	shared := map[string]bool{}
	for _, s := range c.Sessions {
		shared[s.Queue] = shared[s.Queue] || !s.Exclusive
	}
	firsts, sessions := sequence{}, map[*Session]sequence{}
	for _, a := range c.arrivals {
		if sessions[a.session] == nil {
			sessions[a.session] = sequence{}
		}
		var overtaker *ID
		if a.session.Exclusive || !a.Redelivered {
			overtaker = c.extend(sessions[a.session], a.ID)
		}
		if !shared[a.session.Queue] && c.fate(a.ID).first == a {
			if other := c.extend(firsts, a.ID); other != nil {
				overtaker = other
			}
		}
		if overtaker != nil {
			c.report(Reordered, a.ID, "after %v, it was %v", *overtaker, a)
		}
	}
}

// sequence holds the highest number so far from each source.
type sequence map[source]int

type source struct{ publisher, connection int }

const anyConnection = -1

// extend adds a message to a sequence, and returns an earlier one that should
// have followed it: one sent later on its connection, or sent after its confirm.
func (c *checker) extend(s sequence, id ID) (overtaker *ID) {
	send := c.send(id)
	for _, from := range []source{{id.Publisher, send.Connection}, {id.Publisher, anyConnection}} {
		highest := ID{id.Publisher, s[from]}
		if highest.Number <= id.Number {
			s[from] = id.Number
		} else if from.connection != anyConnection || send.Confirmed != 0 && send.Confirmed < c.send(highest).At {
			overtaker = &highest
		}
	}
	return overtaker
}
