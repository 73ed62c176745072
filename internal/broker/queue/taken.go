package queue

// Taken returns a delivered entry as one that a commit of the caller's ends.
func (q *Queue) Taken(e Entry) Taken { return Taken{Entry: e, from: q} }
