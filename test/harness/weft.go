package harness

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Build compiles the weft command into dir, with any flags of go build, and
// returns its path. The working directory must be inside the repository.
func Build(dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "weft")
	args := slices.Concat([]string{"build", "-ldflags=-w", "-o", binary}, flags, []string{"github.com/weftmq/weft/cmd/weft"})
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return binary, nil
}

// Options adjusts one `weft serve`.
type Options struct {
	Name   string // Empty: the default.
	VHosts []string
	// Config is more of weft.toml: any tables but [listen].
	Config string
	// TLS adds an amqps listener, for which Config must hold a [tls] table.
	TLS bool
	// Listen adds keys of [listen], such as "kafka". Weft.Address says where each is.
	Listen []string
	// Wrap is a command that prepares something and then execs its arguments,
	// which are the broker's command line. It runs in the broker's directory.
	Wrap []string
	// Flags are more of the broker's command line.
	Flags []string
	// DataDir replaces the data directory among the broker's other files.
	DataDir string
}

// Weft is a `weft serve` process. Its addresses and data outlast restarts.
type Weft struct {
	Process
	AMQP, AMQPS, HTTP string // HOST:PORT.
	DataDir           string

	others map[string]string // By their keys in Options.Listen.
}

// Address returns the HOST:PORT of a key of Options.Listen.
func (w *Weft) Address(key string) string { return w.others[key] }

// NewWeft configures a broker that keeps its files in dir. Call Start to run it.
func NewWeft(binary, dir string, o Options) (*Weft, error) {
	w := &Weft{DataDir: cmp.Or(o.DataDir, filepath.Join(dir, "data")), others: map[string]string{}}
	w.Process = Process{
		argv: slices.Concat(o.Wrap, []string{binary, "serve", "--config", configFile, "--data", w.DataDir}, o.Flags),
		dir:  dir, logFile: filepath.Join(dir, "weft.log"), ready: w.healthy,
	}
	if err := freeAddresses(&w.AMQP, &w.AMQPS, &w.HTTP); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return w, w.Configure(o)
}

const configFile = "weft.toml"

// Configure rewrites weft.toml, for the next Start or SIGHUP. It ignores o.Wrap, o.Flags and o.DataDir.
func (w *Weft) Configure(o Options) error {
	var lines []string
	if o.Name != "" {
		lines = append(lines, "name = "+strconv.Quote(o.Name))
	}
	if len(o.VHosts) > 0 {
		lines = append(lines, `vhosts = ["`+strings.Join(o.VHosts, `", "`)+`"]`)
	}
	lines = append(lines, "[listen]", "amqp = "+strconv.Quote(w.AMQP), "http = "+strconv.Quote(w.HTTP))
	if o.TLS {
		lines = append(lines, "amqps = "+strconv.Quote(w.AMQPS))
	}
	for _, key := range o.Listen {
		if w.others[key] == "" {
			address, err := FreeAddress()
			if err != nil {
				return err
			}
			w.others[key] = address
		}
		lines = append(lines, key+" = "+strconv.Quote(w.others[key]))
	}
	return os.WriteFile(filepath.Join(w.dir, configFile), []byte(strings.Join(append(lines, o.Config, ""), "\n")), 0o600)
}

// URL returns the AMQP URL with which guest logs in.
func (w *Weft) URL() string { return guestURL(w.AMQP) }

// LinkTo returns the part of weft.toml that dials other brokers as guest.
func LinkTo(others ...*Weft) string {
	var config strings.Builder
	for _, other := range others {
		fmt.Fprintf(&config, "[[link]]\nto = %q\nuser = \"guest\"\npassword = \"guest\"\n", other.AMQP)
	}
	return config.String()
}

func guestURL(address string) string { return "amqp://guest:guest@" + address + "/" }

var healthClient = &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (w *Weft) healthy() bool {
	response, err := healthClient.Get("http://" + w.HTTP + "/healthz")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
