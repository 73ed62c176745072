package complete

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/admin"
)

const (
	// patience is how long someone who has pressed Tab waits for a broker.
	patience       = 2 * time.Second
	maxAnswerBytes = 16 << 20
)

// plainName matches the names that mean nothing to any shell. Whoever declares a
// queue chooses its name, and completion scripts pass their words through eval.
var plainName = regexp.MustCompile(`^[\pL\pN_./][\pL\pN_./:@+-]*$`)

// fromBroker completes the names in one of the management API's lists. It offers
// nothing if the broker does not answer, or if the command does not use that API.
func fromBroker(list string, inVHost bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		if cmd.Flag("cacert") == nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		path := []string{"api", list}
		if inVHost {
			path = append(path, cmp.Or(valueOf(cmd, "vhost"), "/"))
		}
		for _, item := range fetch(cmd, path) {
			if strings.HasPrefix(item.Name, prefix) && plainName.MatchString(item.Name) {
				names = append(names, item.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func fetch(cmd *cobra.Command, path []string) (items []struct{ Name string }) {
	client, err := admin.ClientFor(valueOf(cmd, "url"), valueOf(cmd, "cacert"))
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), patience)
	defer cancel()
	body, err := client.Do(ctx, admin.Request{Method: http.MethodGet, Path: path, Query: url.Values{"columns": {"name"}}})
	if err != nil {
		return nil
	}
	defer func() { _ = body.Close() }()
	if json.NewDecoder(io.LimitReader(body, maxAnswerBytes)).Decode(&items) != nil {
		return nil
	}
	return items
}

func valueOf(cmd *cobra.Command, name string) string {
	if flag := cmd.Flag(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}
