// Weft is a message broker. Run "weft help" for its commands.
package main

import (
	"os"

	"github.com/weftmq/weft/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
