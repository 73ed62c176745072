package records

import "bytes"

// This file serves a protocol whose messages do not come as batches.

// Reset empties the headers and keeps their memory, which no copy may still be using.
func (h *Headers) Reset() { h.count, h.pairs = 0, h.pairs[:0] }

// Expand returns a copy of what src holds, if that takes at most limit bytes.
func (c Codec) Expand(src []byte, limit int) (data []byte, err error) {
	err = append(appendHeader(nil, Nobody, uint16(c), 0), src...).expanded(limit, func(expanded []byte) error {
		data = bytes.Clone(expanded)
		return nil
	})
	return data, err
}
