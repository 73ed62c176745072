// Package harness runs real brokers as child processes on loopback, for
// black-box tests and for measurements: `weft serve`, and RabbitMQ beside it.
//
// A test package calls Main from its TestMain, and Serve for each broker or ServeCell for each cell.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = time.Minute
	pollInterval = 2 * time.Millisecond
	logTailLines = 40
)

// Process is a server that can be stopped and started again. Its methods are
// for one goroutine at a time.
type Process struct {
	argv    []string
	env     []string // Added to this process's.
	dir     string
	logFile string
	ready   func() bool
	// slowStart replaces startTimeout.
	slowStart time.Duration

	cmd     *exec.Cmd
	exited  chan struct{}
	exitErr error
}

// Start runs the server and waits until it serves.
func (p *Process) Start() error {
	if p.Running() {
		return errors.New("the server is already running")
	}
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, append(os.Environ(), p.env...), log, log
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		p.exitErr = cmd.Wait()
		close(exited)
	}()
	for deadline := time.Now().Add(max(startTimeout, p.slowStart)); !p.ready(); time.Sleep(pollInterval) {
		if !p.Running() || time.Now().After(deadline) {
			p.Kill()
			return fmt.Errorf("%s did not start (%v); its log ends:\n%s", p.argv[0], cmd.ProcessState, p.LogTail())
		}
	}
	return nil
}

// Running reports whether the server was started and has not exited.
func (p *Process) Running() bool {
	if p.cmd == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// PID returns the server's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the server a signal.
func (p *Process) Signal(s os.Signal) error { return p.cmd.Process.Signal(s) }

// Kill ends the server as kill -9 does, and waits until it has gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill() // It fails only if the server has just exited.
		<-p.exited
	}
}

// Stop sends SIGTERM and waits. It is an error for the server to exit with a
// status other than 0, or to need killing.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait()
}

// Wait is Stop for a server that has been told to exit in some other way.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
		return p.exitErr
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("still running %v after it was told to exit", stopTimeout)
	}
}

// Log returns all that the server has printed, over all its starts.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the last lines of Log.
func (p *Process) LogTail() string {
	lines := strings.Split(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}
