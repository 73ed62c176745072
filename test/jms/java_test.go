//go:build interop

package jms

import (
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

//go:embed testdata/Agent.java
var agentSource string

// callTimeout outlasts the longest wait that a test asks Java for, which is for a cron entry.
const callTimeout = time.Minute + 2*harness.Patience

// jvm is the one Java process, which all tests share.
var jvm struct {
	sync.Mutex
	calls   *json.Encoder
	waiting map[int]chan answer
	lastID  int
}

func TestMain(m *testing.M) {
	status, err := runWithJVM(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func runWithJVM(m *testing.M) (status int, err error) {
	// A new default: these tests mostly wait, so more can run than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "weft-jms-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	java, err := harness.StartJava(dir, "Agent", agentSource, "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-Dorg.apache.commons.logging.Log=org.apache.commons.logging.impl.NoOpLog")
	if err != nil {
		return 0, err
	}
	defer java.Kill()
	jvm.calls, jvm.waiting = json.NewEncoder(java.In), map[int]chan answer{}
	go readAnswers(java.Out)
	return harness.Main(m), nil
}

func readAnswers(out io.Reader) {
	for answers := json.NewDecoder(out); ; {
		var a answer
		if answers.Decode(&a) != nil {
			return
		}
		jvm.Lock()
		jvm.waiting[a.ID] <- a
		delete(jvm.waiting, a.ID)
		jvm.Unlock()
	}
}

// value is a Java value on its way to or from Agent.java. The zero value is null.
type value struct {
	Type, Text string
	Items      []value `json:",omitempty"`
}

type answer struct {
	ID     int
	Result value
	Error  string
}

// object is a Java object or class. What is called on it fails its test.
type object struct {
	t      *testing.T
	handle value
}

func (o object) java() value { return o.handle }

func class(t *testing.T, name string) object { return object{t, value{Type: "Class", Text: name}} }

func agent(t *testing.T) object { return class(t, "Agent") }

func encode(arg any) value {
	types := map[string]string{
		"string": "String", "bool": "Boolean", "int8": "Byte", "int16": "Short", "int": "Integer", "int32": "Integer",
		"int64": "Long", "float32": "Float", "float64": "Double",
	}
	switch arg := arg.(type) {
	case interface{ java() value }:
		return arg.java()
	case []byte:
		return value{Type: "Bytes", Text: base64.StdEncoding.EncodeToString(arg)}
	case time.Duration:
		return encode(arg.Milliseconds())
	}
	return value{Type: types[fmt.Sprintf("%T", arg)], Text: fmt.Sprint(arg)}
}

// decode ignores errors, as Java wrote the text for its type.
func (v value) decode(t *testing.T) any {
	whole, _ := strconv.ParseInt(v.Text, 10, 64)
	fraction, _ := strconv.ParseFloat(v.Text, 64)
	switch v.Type {
	case "Object":
		return object{t, v}
	case "Bytes":
		bytes, _ := base64.StdEncoding.DecodeString(v.Text)
		return bytes
	case "List":
		var items []any
		for _, item := range v.Items {
			items = append(items, item.decode(t))
		}
		return items
	}
	return map[string]any{
		"String": v.Text, "Boolean": v.Text == "true", "Byte": int8(whole), "Short": int16(whole), "Integer": int32(whole),
		"Long": whole, "Float": float32(fraction), "Double": fraction,
	}[v.Type]
}

// pending is a call that may not have returned yet.
type pending struct {
	t      *testing.T
	method string
	answer chan answer
}

// begin starts a call, and does not wait for it.
func (o object) begin(method string, args ...any) pending {
	o.t.Helper()
	p, values := pending{o.t, method, make(chan answer, 1)}, []value{}
	for _, arg := range args {
		values = append(values, encode(arg))
	}
	jvm.Lock()
	defer jvm.Unlock()
	jvm.lastID++
	jvm.waiting[jvm.lastID] = p.answer
	must(o.t, jvm.calls.Encode(map[string]any{"ID": jvm.lastID, "Target": o.handle, "Method": method, "Args": values}))
	return p
}

var errStillRunning = errors.New("has not returned")

func (p pending) within(limit time.Duration) (any, error) {
	select {
	case a := <-p.answer:
		if a.Error != "" {
			return nil, fmt.Errorf("%s threw %s", p.method, a.Error)
		}
		return a.Result.decode(p.t), nil
	case <-time.After(limit):
		return nil, fmt.Errorf("%s %w after %v", p.method, errStillRunning, limit)
	}
}

func (p pending) wait() any {
	p.t.Helper()
	result, err := p.within(callTimeout)
	must(p.t, err)
	return result
}

// call returns what the method does: a Go value for a primitive, a string or an array, and otherwise an object.
func (o object) call(method string, args ...any) any {
	o.t.Helper()
	return o.begin(method, args...).wait()
}

// get calls a method that must return an object.
func (o object) get(method string, args ...any) object {
	o.t.Helper()
	result, ok := o.call(method, args...).(object)
	if !ok {
		o.t.Fatalf("%s%v returned no object", method, args)
	}
	return result
}

// is checks what a method returns.
func (o object) is(want any, method string, args ...any) {
	o.t.Helper()
	same(o.t, fmt.Sprint(method, args), o.call(method, args...), want)
}

// throws checks that a method throws, and that the exception or a cause of it mentions want.
func (o object) throws(want, method string, args ...any) {
	o.t.Helper()
	if _, err := o.begin(method, args...).within(harness.Patience); err == nil || !strings.Contains(err.Error(), want) {
		o.t.Fatalf("%s: got %v, want it to throw %s", method, err, want)
	}
}

// finally calls a method when the test ends. It may fail, as the broker may be gone.
func (o object) finally(method string) {
	o.t.Cleanup(func() { _, _ = o.begin(method).within(time.Second) })
}
