package demo

import (
	"bufio"
	"context"
	"io"
	"sync"
)

// watch keeps the network busy for a person to look at. It ends with ctx, which is no error.
func (r *run) watch(ctx context.Context, keys io.Reader) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, c := range shop(r.fleet.spokes) {
		clients.Go(func() { c.keepRunning(ctx) })
	}
	r.screen.invite("http://" + r.fleet.spokes[0].http + "/#/map")

	pressed := make(chan struct{})
	go func() { // A read of a terminal cannot be cancelled, so this is not waited for.
		for lines := bufio.NewScanner(keys); lines.Scan(); {
			select {
			case pressed <- struct{}{}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-pressed:
			if err := r.killOrRestartAHub(ctx); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
}

// killOrRestartAHub restarts a hub that is dead, by whatever hand, or else kills the one that carries more.
func (r *run) killOrRestartAHub(ctx context.Context) error {
	for _, hub := range r.fleet.hubs {
		if !hub.running() {
			if err := r.fleet.start(ctx, hub); err != nil {
				return err
			}
			r.screen.step(good, "%s has restarted as pid %d", hub.name, hub.pid())
			return nil
		}
	}
	busy, err := r.fleet.busiestHub(ctx)
	if err != nil {
		return err
	}
	busy.kill()
	r.screen.step(bad, "kill -9 %s. Watch the map, and press Enter to restart it", busy.name)
	return nil
}
