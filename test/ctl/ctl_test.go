// Package ctl_test runs `weft ctl` against real brokers. Each script in testdata gets a broker of its own.
package ctl_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestScripts(t *testing.T) {
	t.Parallel()
	binary := harness.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			broker, err := harness.NewWeft(binary, filepath.Join(env.WorkDir, "broker"), harness.Options{Name: "site"})
			if err != nil {
				return err
			}
			if err := broker.Start(); err != nil {
				return err
			}
			env.Defer(broker.Kill)
			nobody, err := harness.FreeAddress()
			env.Setenv("PATH", filepath.Dir(binary))
			env.Setenv("WEFT_URL", "http://"+broker.HTTP)
			env.Setenv("WEFT_AMQP_URL", broker.URL())
			env.Setenv("HTTP", broker.HTTP)
			env.Setenv("AMQP", broker.AMQP)
			env.Setenv("NOBODY", nobody)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"ctl": func(ts *testscript.TestScript, _ bool, args []string) {
				exits(ts, false, append([]string{"0"}, args...))
			},
			"exits":   exits,
			"until":   until,
			"capture": capture,
			"consume": consume,
		},
	})
}

// exits STATUS ARG... runs weft ctl, which must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status, err := 0, ts.Exec("weft", append([]string{"ctl"}, args[1:]...)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d, want %s", status, args[0])
	}
}

// until PATTERN ARG... runs weft ctl until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(20 * time.Millisecond) {
		last := time.Now().After(deadline) // Before the run, whose output may be old by the time that it ends.
		exits(ts, false, append([]string{"0"}, args[1:]...))
		if regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout")) {
			return
		} else if last {
			ts.Fatalf("the output never matched %s", args[0])
		}
	}
}

// capture NAME PATTERN sets a variable to the pattern's group in the last output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("the output does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// consume QUEUE opens a connection with one consumer, which acknowledges nothing.
func consume(ts *testscript.TestScript, _ bool, args []string) {
	conn, err := amqp.Dial(ts.Getenv("WEFT_AMQP_URL"))
	ts.Check(err)
	ts.Defer(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	ts.Check(err)
	ts.Check(channel.Qos(1, 0, false))
	_, err = channel.Consume(args[0], "tag", false, false, false, false, nil)
	ts.Check(err)
}

func weft(t *testing.T, input string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, harness.Binary(t), args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s%v", out, err)
	}
	return string(out)
}

func TestDrainAndForget(t *testing.T) {
	t.Parallel()
	hub := harness.Serve(t, harness.Options{Name: "hub"})
	leaving := harness.Serve(t, harness.Options{Name: "leaving", Config: harness.LinkTo(hub)})
	lost := harness.Serve(t, harness.Options{Name: "lost", Config: harness.LinkTo(hub)})
	ctl := func(at *harness.Weft, args ...string) string {
		return weft(t, "", append([]string{"ctl", "--url", at.HTTP}, args...)...)
	}
	await := func(at *harness.Weft, pattern string) {
		harness.Eventually(t, pattern, func() bool {
			return regexp.MustCompile(pattern).MatchString(ctl(at, "cluster_status", "--formatter", "json"))
		})
	}
	expect := func(got, want string) {
		t.Helper()
		if !strings.HasSuffix(got, want) {
			t.Fatalf("got %q, want it to end in %q", got, want)
		}
	}
	await(leaving, `"running_nodes":\[[^],]+,[^],]+,[^],]+\]`)
	expect(ctl(hub, "forget", "lost"), "exit status 69")
	lost.Kill()
	await(hub, `"unreachable_nodes":\["weft@lost"\]`)
	expect(ctl(hub, "forget", "lost"), "Forgetting broker lost ...\n")
	expect(ctl(hub, "forget", "lost"), "exit status 65")

	weft(t, "one\ntwo\n", "send", "--url", leaving.URL(), "orders")
	expect(ctl(leaving, "drain"), "Drained. The broker is stopping.\n")
	if err := leaving.Wait(); err != nil {
		t.Fatal(err)
	}
	expect(ctl(hub, "list_queues", "-s"), "orders\t2\n")
}
