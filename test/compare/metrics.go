package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/weftmq/weft/test/harness"
)

// readMetrics returns series that have no labels, all from one scrape.
func readMetrics(w *harness.Weft, names ...string) ([]float64, error) {
	text, err := get(context.Background(), "http://"+w.HTTP+"/metrics")
	values := make([]float64, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		_, rest, _ := strings.Cut(string(text), "\n"+names[i]+" ")
		if _, err = fmt.Sscan(rest, &values[i]); err != nil {
			err = fmt.Errorf("the metric %s: %w", names[i], err)
		}
	}
	return values, err
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s", request.URL.Path, response.Status)
	}
	return body, errors.Join(err, response.Body.Close())
}
