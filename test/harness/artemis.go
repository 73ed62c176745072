package harness

import (
	"os"
	"path/filepath"
	"testing"
)

// ServeArtemis runs `weft serve --config broker.xml` among the given files, until
// the test ends. In broker.xml, ${address} stands for the broker's AMQP address.
func ServeArtemis(t testing.TB, files map[string]string, variables ...string) *Weft {
	t.Helper()
	dir := t.TempDir()
	w := &Weft{DataDir: filepath.Join(dir, "data")}
	if err := freeAddresses(&w.AMQP, &w.HTTP); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	argv := []string{Binary(t), "serve", "--config", "broker.xml", "--data", w.DataDir, "--http", w.HTTP, "-D", "address=" + w.AMQP}
	for _, variable := range variables {
		argv = append(argv, "-D", variable)
	}
	w.Process = Process{argv: argv, dir: dir, logFile: filepath.Join(dir, "weft.log"), ready: w.healthy}
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Kill)
	return w
}
