package store

// CommitAndWait is Commit for a caller that waits for the outcome. It must not be called from a done.
func (s *Store) CommitAndWait(b *Batch) error {
	done := make(chan error, 1)
	s.Commit(b, func(err error) { done <- err })
	return <-done
}
