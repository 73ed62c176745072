// Weft is a message broker. Run "weft help" for its commands.
package main

import (
	"os"
	"runtime"

	"github.com/weftmq/weft/internal/cli"
)

func main() {
	status := cli.Main()
	runtime.KeepAlive(ballast)
	os.Exit(status)
}
