package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Mosquitto is a mosquitto process.
type Mosquitto struct {
	Process
	Address string // HOST:PORT.
	Version string
}

// It drops nothing for a slow subscriber, sends as far ahead as Weft does, and logs no connection.
const mosquittoConfig = `listener %s %s
allow_anonymous true
persistence false
max_queued_messages 0
max_inflight_messages 1024
set_tcp_nodelay true
connection_messages false
`

// NewMosquitto configures Debian's mosquitto, with its files in dir. Call Start to run it.
func NewMosquitto(dir string) (*Mosquitto, error) {
	program, err := exec.LookPath("mosquitto")
	if err != nil {
		return nil, fmt.Errorf("%w; run: apt-get install mosquitto", err)
	}
	usage, _ := exec.Command(program, "-h").Output() // It exits with 3.
	title, _, _ := strings.Cut(string(usage), "\n")
	m := &Mosquitto{Version: strings.TrimPrefix(title, "mosquitto version ")}
	if err := freeAddresses(&m.Address); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(m.Address)
	conf := filepath.Join(dir, "mosquitto.conf")
	m.Process = Process{argv: []string{program, "-c", conf}, dir: dir, logFile: filepath.Join(dir, "mosquitto.log"), ready: func() bool { return accepts(m.Address) }}
	return m, os.WriteFile(conf, fmt.Appendf(nil, mosquittoConfig, port, host), 0o600)
}
