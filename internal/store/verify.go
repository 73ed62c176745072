package store

import (
	"errors"
	"io"
	"io/fs"
)

// Verified is what Verify read.
type Verified struct {
	IsReplica bool
	Entries   int64 // In all lists.
	BodyBytes int64 // Each body once, however many entries share it.
	Damages   int
	// Partial says that damage to the checkpoint or the journal hid what lies behind it.
	Partial bool
}

// Verify checks a stopped broker's or node's directory without changing it: the
// checkpoint, the journal that a start would read, and every live body. It calls
// report for each damage. An error means that it could not look.
func Verify(dir string, report func(*DamageError)) (Verified, error) {
	s, err := lockStopped(dir)
	if err != nil {
		return Verified{}, err
	}
	v := &verifier{stopped: s, report: report, Verified: Verified{IsReplica: s.isReplica}}
	err = v.run()
	return v.Verified, errors.Join(err, s.close())
}

type verifier struct {
	*stopped
	Verified
	report func(*DamageError)
}

// note reports err if it is damage, and otherwise returns it.
func (v *verifier) note(err error) error {
	damage, ok := errors.AsType[*DamageError](err)
	if !ok {
		return err
	}
	v.Damages++
	v.report(damage)
	return nil
}

func (v *verifier) run() error {
	_, err := v.identity()
	if err := v.note(err); err != nil {
		return err
	}
	synced, err := v.synced()
	if err := v.note(err); err != nil {
		return err
	}
	if err := v.loadCheckpoint(true); err != nil {
		v.Partial = true
		return v.note(err)
	}
	if err := v.checkJournal(synced); err != nil {
		return err
	}
	return v.checkBodies()
}

func (v *verifier) checkJournal(synced uint64) error {
	var logErr error
	if v.isReplica { // A node also reads the checkpoint's segment from its start.
		e, err := v.engine()
		if err != nil {
			return err
		}
		logErr = e.recover(replay{
			at: new(position), rewind: true, synced: max(synced, e.index.applied.index),
			visit: func(recordHeader, []byte, position) error { return nil },
		})
	}
	err := v.replay(synced)
	v.Partial = err != nil
	if logErr != nil && (err == nil || logErr.Error() != err.Error()) {
		if err := v.note(logErr); err != nil {
			return err
		}
	}
	return v.note(err)
}

func (v *verifier) checkBodies() error {
	contents, err := v.checkpoint.audit()
	if err != nil {
		v.Partial = true
		return v.note(err)
	}
	v.Entries = contents.entries
	bodies := newBodyChecker(v.dir)
	bodies.onDamage = func(damage *DamageError) error {
		if v.Partial && errors.Is(damage, fs.ErrNotExist) {
			return nil // The records that could not be read may have emptied it.
		}
		return v.note(damage)
	}
	for _, s := range contents.segments {
		live, err := v.checkpoint.liveBodies(s.id, s.isCopy)
		if err == nil {
			v.BodyBytes += live.bytes - checksumBytes*int64(len(live.extents))
			err = bodies.pass(io.Discard, live)
		}
		if err := v.note(err); err != nil {
			return err
		}
	}
	return nil
}
