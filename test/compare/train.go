package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/google/pprof/profile"

	"github.com/weftmq/weft/test/harness"
)

// train takes one CPU profile, in which each protocol has the broker for the same time.
func (l *lab) train(ctx context.Context, file string) error {
	address, err := harness.FreeAddress()
	if err != nil {
		return err
	}
	w, loads, err := l.everyProtocol("--pprof", address)
	if err != nil {
		return err
	}
	o := l.workload
	o.BrokerCPU = w.CPU
	const betweenLoads = time.Second
	length := time.Duration(len(loads)) * (o.Warmup + o.Duration + betweenLoads)
	taken := make(chan error, 1)
	var raw []byte
	go func() {
		var err error
		raw, err = get(ctx, fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", address, length.Seconds()))
		taken <- err
	}()
	for _, each := range loads {
		log.Print(each.title)
		if _, err := each.run(ctx, o); err != nil {
			return fmt.Errorf("%s: %w", each.title, err)
		}
	}
	if err := <-taken; err != nil {
		return err
	}
	return writeProfile(file, raw)
}

// writeProfile leaves out the directory of the program that was profiled.
func writeProfile(file string, raw []byte) error {
	p, err := profile.ParseData(raw)
	if err != nil {
		return err
	}
	for _, m := range p.Mapping {
		m.File = filepath.Base(m.File)
	}
	var packed bytes.Buffer
	if err := p.Write(&packed); err != nil {
		return err
	}
	return os.WriteFile(file, packed.Bytes(), 0o600)
}
