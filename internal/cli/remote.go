package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/complete"
)

// remote is the flags of a command that asks a broker about its network.
type remote struct {
	url, caFile, format string
	formats             []string
}

// addFlags takes the formats that the command prints, the default first.
func (r *remote) addFlags(cmd *cobra.Command, formats ...string) {
	r.formats = formats
	cmd.Flags().StringVar(&r.url, "url", "", admin.URLUsage)
	cmd.Flags().StringVar(&r.caFile, "cacert", "", admin.CAFileUsage)
	if formats != nil {
		cmd.Flags().StringVar(&r.format, "format", formats[0], "print as `FORMAT`: "+strings.Join(formats, ", "))
		complete.Choices(cmd, "format", formats...)
	}
}

func (r *remote) client() (*admin.Client, error) {
	if r.formats != nil && !slices.Contains(r.formats, r.format) {
		return nil, fmt.Errorf("--format %q is neither %s", r.format, strings.Join(r.formats, " nor "))
	}
	return admin.ClientFor(r.url, r.caFile)
}

func insightPath(segments ...string) []string { return append([]string{"api", "insight"}, segments...) }

// fetchInsight reads one of the routes below /api/insight/.
func fetchInsight[T any](ctx context.Context, client *admin.Client, query url.Values, segments ...string) (answer T, err error) {
	const timeout, maxBytes = 30 * time.Second, 64 << 20
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := client.Do(ctx, admin.Request{Method: http.MethodGet, Path: insightPath(segments...), Query: query})
	if err != nil {
		return answer, err
	}
	defer func() { _ = body.Close() }()
	if err := json.NewDecoder(io.LimitReader(body, maxBytes)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("%s did not answer as a Weft broker does: %w", client, err)
	}
	return answer, nil
}

func writeIndented(out io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = fmt.Fprintln(out, harmlessJSON(string(text)))
	}
	return err
}

// harmlessJSON escapes the controls that JSON lets stand in a string, such as U+009B, which a terminal takes for ESC [.
func harmlessJSON(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// reworded explains the API's terse refusals of a virtual host, and of a route that it lacks. Any other may quote users' text.
func reworded(err error, vhost string) error {
	const tooOld = "runs a Weft that predates this command"
	switch refused, ok := errors.AsType[*admin.RefusedError](err); {
	case !ok:
		return err
	case refused.Reason != "Not Found" && refused.Reason != "vhost_not_found":
		return errors.New(harmless(err.Error()))
	case vhost == "":
		return errors.New("the broker " + tooOld)
	}
	return fmt.Errorf("the broker has no virtual host %q, or %s", vhost, tooOld)
}

func harmless(text string) string { return strings.Map(blankUnprintable, text) }
