package harness

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// RabbitMQ is one RabbitMQ node, and the port mapper that it needs.
type RabbitMQ struct {
	Process
	AMQP, HTTP string // HOST:PORT. Only a node with plugins has HTTP.
	mapper     Process
}

// StartRabbitMQ runs the installation that WEFT_RABBITMQ_HOME names, with its
// files in dir. Plugins bring the management API with them. Call Close when done.
func StartRabbitMQ(dir string, plugins ...string) (*RabbitMQ, error) {
	home := os.Getenv("WEFT_RABBITMQ_HOME")
	if home == "" {
		return nil, errors.New("WEFT_RABBITMQ_HOME is not set; run: export WEFT_RABBITMQ_HOME=$(test/install-peers.sh)")
	}
	// The first of each pair is where conda puts it.
	server, err := firstProgram(filepath.Join(home, "lib/rabbitmq/sbin/rabbitmq-server"), filepath.Join(home, "sbin/rabbitmq-server"))
	if err != nil {
		return nil, err
	}
	epmd, err := firstProgram(filepath.Join(home, "bin/epmd"), "epmd")
	if err != nil {
		return nil, err
	}
	r := &RabbitMQ{}
	var mapper, distribution string
	if err := freeAddresses(&r.AMQP, &mapper, &distribution); err != nil {
		return nil, err
	}
	conf := "listeners.tcp.default = " + r.AMQP + "\nlog.connection.level = warning\n"
	if len(plugins) > 0 {
		if err := freeAddresses(&r.HTTP); err != nil {
			return nil, err
		}
		plugins = append([]string{"rabbitmq_management"}, plugins...)
		conf += "management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = " + portOf(r.HTTP) + "\n"
	}
	settings, enabled := filepath.Join(dir, "rabbitmq.conf"), filepath.Join(dir, "enabled_plugins")
	if err := errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(settings, []byte(conf), 0o600),
		os.WriteFile(enabled, []byte("["+strings.Join(plugins, ",")+"].\n"), 0o600),
	); err != nil {
		return nil, err
	}
	env := []string{
		"PATH=" + filepath.Join(home, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + dir, // For the Erlang cookie.
		"LC_ALL=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + portOf(mapper),
		"RABBITMQ_DIST_PORT=" + portOf(distribution),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME=peer@localhost",
		"RABBITMQ_CONF_ENV_FILE=" + os.DevNull,
		"RABBITMQ_CONFIG_FILE=" + settings,
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + filepath.Join(dir, "advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + enabled,
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"),
		"RABBITMQ_LOG_BASE=" + dir,
		"RABBITMQ_LOGS=-",
		"RUNNING_UNDER_SYSTEMD=true", // The script then becomes the server, and does not fork it.
	}
	listening := func(name, program, address string) Process {
		return Process{
			argv: []string{program}, env: env, dir: dir, logFile: filepath.Join(dir, name+".log"),
			ready:     func() bool { return accepts(address) },
			slowStart: 10 * time.Minute, // RabbitMQ reads a whole backlog before it listens.
		}
	}
	r.mapper, r.Process = listening("epmd", epmd, mapper), listening("rabbitmq", server, r.AMQP)
	if err := r.mapper.Start(); err != nil {
		return nil, err
	}
	if err := r.Start(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// URL returns the AMQP URL with which guest logs in.
func (r *RabbitMQ) URL() string { return guestURL(r.AMQP) }

// Close kills the node and its port mapper.
func (r *RabbitMQ) Close() {
	r.Kill()
	r.mapper.Kill()
}

func firstProgram(candidates ...string) (string, error) {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("found none of %q; check WEFT_RABBITMQ_HOME", candidates)
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // FreeAddress made it.
	return port
}
