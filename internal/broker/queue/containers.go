package queue

// keepSlots is the capacity that a container keeps once it is empty.
const keepSlots = 2048

// fifo is a ring buffer. The zero value is empty.
type fifo[T any] struct {
	slots       []T // A power of two in length.
	head, count int
}

func (f *fifo[T]) len() int { return f.count }

func (f *fifo[T]) at(i int) *T { return &f.slots[(f.head+i)&(len(f.slots)-1)] }

func (f *fifo[T]) push(item T) {
	if f.count == len(f.slots) {
		grown := make([]T, max(4, 2*f.count))
		n := copy(grown, f.slots[f.head:])
		copy(grown[n:], f.slots[:f.head])
		f.slots, f.head = grown, 0
	}
	*f.at(f.count) = item
	f.count++
}

func (f *fifo[T]) pop() (item T) {
	item, *f.at(0) = *f.at(0), item
	f.head = (f.head + 1) & (len(f.slots) - 1)
	if f.count--; f.count == 0 && len(f.slots) > keepSlots {
		*f = fifo[T]{}
	}
	return item
}

// ranked is an entry with its rank in a heap.
type ranked struct {
	rank int64
	Entry
}

// entryHeap yields the lowest rank first, and the lowest order among equals.
// container/heap would box each entry.
type entryHeap []ranked

func (h entryHeap) less(i, j int) bool {
	return h[i].rank < h[j].rank || h[i].rank == h[j].rank && h[i].order < h[j].order
}

func (h *entryHeap) push(item ranked) {
	*h = append(*h, item)
	for s, i := *h, len(*h)-1; i > 0 && s.less(i, (i-1)/2); i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
}

func (h *entryHeap) pop() ranked {
	s, last := *h, len(*h)-1
	top := s[0]
	s[0], s[last] = s[last], ranked{}
	s = s[:last]
	for i := 0; ; {
		child := 2*i + 1
		if child+1 < last && s.less(child+1, child) {
			child++
		}
		if child >= last || !s.less(child, i) {
			break
		}
		s[i], s[child], i = s[child], s[i], child
	}
	if *h = s; last == 0 {
		*h = nil
	}
	return top
}
