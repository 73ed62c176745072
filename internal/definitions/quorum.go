package definitions

import (
	"cmp"
	"fmt"
)

// Unreplicated returns one warning for all the quorum queues of files, which
// ends in advice, for a broker that is not a cell. With no such queue it returns none.
func Unreplicated(files []*File, advice string) []Finding {
	var first Place
	count := 0
	for _, f := range files {
		for _, q := range f.queues {
			if q.value.typed("").Args[queueTypeArgument] == "quorum" {
				first, count = cmp.Or(first, q.Place), count+1
			}
		}
	}
	if count == 0 {
		return nil
	}
	return []Finding{{first, fmt.Sprintf("a single broker keeps one copy of a quorum queue, and the files have %d; for more copies, %s", count, advice)}}
}
