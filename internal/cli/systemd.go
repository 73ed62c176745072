package cli

import (
	"errors"
	"io"
	"net"
	"os"
)

// tellSystemd reports a state as sd_notify(3) does, if a unit of Type=notify started this process.
func tellSystemd(state string) error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	_, err = io.WriteString(conn, state)
	return errors.Join(err, conn.Close())
}
