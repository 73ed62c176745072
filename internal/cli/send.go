package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weftmq/weft/internal/bench/endpoint"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

const (
	defaultAMQPURL = "amqp://127.0.0.1:5672"
	// sendWindow is how many lines may await their confirms.
	sendWindow = 1000
)

// addAMQPURLFlag adds --url, and returns a function that gives its value or
// default. The default stays out of the flag, whose help would print its password.
func addAMQPURLFlag(cmd *cobra.Command) func() string {
	url := cmd.Flags().String("url", "", "the broker's AMQP `URL` (default: $WEFT_AMQP_URL, or "+defaultAMQPURL+" as guest)")
	return func() string { return cmp.Or(*url, os.Getenv("WEFT_AMQP_URL"), defaultAMQPURL) }
}

// oneAMQPName accepts exactly one argument, which must fit in a frame.
func oneAMQPName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one argument and got %d; usage: %s", len(args), cmd.UseLine())
	}
	return checkAMQPName(args[0])
}

func checkAMQPName(name string) error {
	if len(name) > wire.MaxShortStringBytes {
		return fmt.Errorf("a name of %d bytes is too long; AMQP allows %d", len(name), wire.MaxShortStringBytes)
	}
	return nil
}

// onAMQPChannel runs f on a channel to the broker, after making sure of the
// queue if one is given.
func onAMQPChannel(cmd *cobra.Command, url string, queue *string, f func(*amqp.Channel) error) error {
	if queue != nil && *queue == "" {
		return errors.New("the queue's name is empty")
	}
	broker, err := endpoint.Parse(url)
	if err != nil {
		return err
	}
	conn, err := broker.Dial(cmd.Context())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	go reportBlocking(conn.NotifyBlocked(make(chan amqp.Blocking, 1)), cmd.ErrOrStderr())
	if queue != nil {
		if _, err := endpoint.EnsureQueue(conn, *queue, nil); err != nil {
			return fmt.Errorf("queue %q: %w", *queue, err)
		}
	}
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := f(ch); err != nil {
		return err
	}
	return ch.Close() // Its answer shows that the broker has seen all that came before.
}

// reportBlocking says why nothing moves, until the connection ends.
func reportBlocking(changes <-chan amqp.Blocking, out io.Writer) {
	for change := range changes {
		if change.Active {
			_, _ = fmt.Fprintf(out, "weft: the broker makes publishers wait: %s\n", change.Reason)
		}
	}
}

type sender struct {
	exchange, key string
	transient     bool
}

func newSendCommand() *cobra.Command {
	var s sender
	cmd := &cobra.Command{
		Use:   "send QUEUE",
		Short: "Send each line of standard input as a message",
		Long: `Send each line of standard input, without its line end, as a persistent message.
A missing queue is declared, durable. With --exchange the argument is a routing key.
The exit status is 0 only if the broker routed and confirmed every line.`,
		Example: `  echo hello | weft send greetings
  weft send --exchange amq.topic orders.eu < orders.jsonl`,
		Args: oneAMQPName,
	}
	url := addAMQPURLFlag(cmd)
	cmd.Flags().StringVar(&s.exchange, "exchange", "", "publish to the exchange `NAME`, with the argument as routing key")
	cmd.Flags().BoolVar(&s.transient, "transient", false, "do not ask the broker to keep the messages across a restart")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkAMQPName(s.exchange); err != nil {
			return err
		}
		s.key = args[0]
		var queue *string
		if s.exchange == "" {
			queue = &s.key
		}
		return onAMQPChannel(cmd, url(), queue, func(ch *amqp.Channel) error {
			return s.send(ch, cmd.InOrStdin())
		})
	}
	return cmd
}

// send publishes from a goroutine of its own, so that a refusal or a lost
// connection is reported even while the input is silent.
func (s sender) send(ch *amqp.Channel, in io.Reader) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	returns := ch.NotifyReturn(make(chan amqp.Return, sendWindow))
	confirms := ch.NotifyPublish(make(chan amqp.Confirmation, sendWindow))
	window, inputEnded, quit := make(chan struct{}, sendWindow), make(chan error, 1), make(chan struct{})
	defer close(quit)
	go func() { inputEnded <- s.publishLines(ch, in, window, quit) }()

	var inputErr error
	for line, reading := 1, true; reading || len(window) > 0; {
		select {
		case inputErr = <-inputEnded:
			reading = false
		case confirm, open := <-confirms:
			switch {
			case !open:
				return fmt.Errorf("line %d and those after it are not confirmed: %w", line, closeCause(closed))
			case len(returns) > 0: // A return comes before its confirm.
				return fmt.Errorf("no queue took line %d or one soon after it: nothing is bound to exchange %q for key %q", line, s.exchange, s.key)
			case !confirm.Ack:
				return fmt.Errorf("the broker refused line %d; the queue or the disk may be full", line)
			}
			<-window
			line++
		}
	}
	return inputErr
}

func (s sender) publishLines(ch *amqp.Channel, in io.Reader, window chan struct{}, quit <-chan struct{}) error {
	mode := amqp.Persistent
	if s.transient {
		mode = amqp.Transient
	}
	lines := bufio.NewScanner(withoutBOM(in))
	lines.Buffer(nil, config.MaxMessageBytes+len("\r\n"))
	line := 1
	for ; lines.Scan(); line++ {
		select {
		case window <- struct{}{}:
		case <-quit:
			return nil
		}
		if err := ch.Publish(s.exchange, s.key, true, false, amqp.Publishing{DeliveryMode: mode, Body: lines.Bytes()}); err != nil {
			return err // The channel is closing, and send reports why.
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the largest message, %d bytes", line, config.MaxMessageBytes)
	}
	return lines.Err()
}

// withoutBOM returns input that starts with a byte order mark as UTF-8, and any other as it is.
func withoutBOM(in io.Reader) io.Reader {
	buffered := bufio.NewReader(in)
	// The decoder waits for three bytes, which would hold up a first line of two.
	if first, err := buffered.Peek(1); err != nil || first[0] < 0xef {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// closeCause returns why a channel that has closed did so.
func closeCause(closed <-chan *amqp.Error) error {
	if cause := <-closed; cause != nil {
		return cause
	}
	return amqp.ErrClosed
}
