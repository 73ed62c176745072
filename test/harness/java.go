package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// debianJars is where Debian's Java libraries install.
const debianJars = "/usr/share/java"

// clientJars are ActiveMQ's client, Spring JMS and Jackson, with what they need.
var clientJars = strings.Fields(`
	activemq-client activemq-openwire-legacy hawtbuf slf4j-api slf4j-nop commons-logging
	geronimo-j2ee-management-1.1-spec geronimo-jms_1.1_spec geronimo-jta-1.2-spec
	jackson-annotations jackson-core jackson-databind
	spring3-aop spring3-beans spring3-context spring3-core spring3-expression spring3-jms spring3-messaging spring3-transaction`)

// Java is a running Java program that has the real ActiveMQ client. Its standard error is this process's.
type Java struct {
	In  io.Writer
	Out io.Reader
	cmd *exec.Cmd
}

// StartJava compiles the source of a class into dir, and runs it with these options for the JVM.
func StartJava(dir, class, source string, options ...string) (*Java, error) {
	paths := []string{dir}
	for _, name := range clientJars {
		jar := filepath.Join(debianJars, name+".jar")
		if _, err := os.Stat(jar); err != nil {
			return nil, fmt.Errorf("run test/install-peers.sh: %w", err)
		}
		paths = append(paths, jar)
	}
	classPath, file := strings.Join(paths, string(os.PathListSeparator)), filepath.Join(dir, class+".java")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		return nil, err
	}
	compile := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-encoding", "UTF-8", "-cp", classPath, file)
	if out, err := compile.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("javac (test/install-peers.sh installs it): %w\n%s", err, out)
	}
	j := &Java{cmd: exec.Command("java", slices.Concat(options, []string{"-cp", classPath, class})...)}
	j.cmd.Stderr = os.Stderr
	dieWithParent(j.cmd)
	var err error
	if j.In, err = j.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if j.Out, err = j.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return j, j.cmd.Start()
}

// Kill ends the program, and waits until it has gone.
func (j *Java) Kill() {
	_ = j.cmd.Process.Kill() // It fails only if the program has exited.
	_ = j.cmd.Wait()
}
