package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/admin"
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
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func harmless(text string) string { return strings.Map(blankUnprintable, text) }
