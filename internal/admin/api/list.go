package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
	maxFilterBytes  = 1024
	filterTimeout   = 2 * time.Second // For all of a list's names.
	chunkBytes      = 64 << 10
)

// list answers with items, which come in their default order, as the query asks:
// filtered, sorted, paged and cut down to columns. It renders only the rows that
// it needs, and holds only one chunk of the answer. A nil name means no filter.
func list[T, Row any](r *request, items []T, name func(T) string, render func(T) Row) error {
	row := func(item T) any { return render(item) }
	if !r.query.Has("page") {
		items = sorted(r, items, row)
		writeRows(r, nil, items, row, "")
		return nil
	}
	page, pageErr := strconv.Atoi(r.query.Get("page"))
	size, sizeErr := strconv.Atoi(cmp.Or(r.query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	if pageErr != nil || sizeErr != nil || page < 1 || size < 1 || size > maxPageSize {
		return &statusError{http.StatusBadRequest, "invalid_pagination_parameters",
			fmt.Sprintf("Invalid pagination parameters: page counts from 1, and page_size is from 1 to %d", maxPageSize)}
	}
	total := len(items)
	items, err := matching(r, items, name)
	if err != nil {
		return err
	}
	pages := (len(items) + size - 1) / size
	if page > max(pages, 1) {
		return &statusError{http.StatusBadRequest, "page_out_of_range",
			fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", page, size, len(items))}
	}
	shown := sorted(r, items, row)[(page-1)*size : min(page*size, len(items))]
	head := fmt.Appendf(nil, `{"total_count":%d,"filtered_count":%d,"item_count":%d,"page":%d,"page_size":%d,"page_count":%d,"items":`,
		total, len(items), len(shown), page, size, pages)
	writeRows(r, head, shown, row, "}")
	return nil
}

// asIs renders an item whose own JSON is its row.
func asIs[T any](item T) T { return item }

func writeRows[T any](r *request, out []byte, items []T, row func(T) any, tail string) {
	r.w.Header().Set("Content-Type", "application/json")
	wanted := r.columns()
	out = append(out, '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		if out = appendJSON(out, wanted.keep(row(item))); len(out) >= chunkBytes {
			r.allow(chunkTimeout)
			if _, err := r.w.Write(out); err != nil {
				return
			}
			out = out[:0]
		}
	}
	_, _ = r.w.Write(append(append(out, ']'), tail...)) // It fails only if the client has gone.
}

func matching[T any](r *request, items []T, name func(T) string) ([]T, error) {
	filter := r.query.Get("name")
	switch {
	case filter == "" || name == nil:
		return items, nil
	case len(filter) > maxFilterBytes:
		return nil, badRequest("the name filter has %d bytes, and the limit is %d", len(filter), maxFilterBytes)
	case !r.flag("use_regex"):
		filter = strings.ToLower(filter)
		return filtered(items, func(item T) bool { return strings.Contains(strings.ToLower(name(item)), filter) }), nil
	}
	pattern, err := regexp2.Compile(filter, regexp2.IgnoreCase)
	if err != nil {
		return nil, badRequest("the name filter is not a regular expression: %v", err)
	}
	pattern.MatchTimeout = filterTimeout / 10
	var kept []T
	deadline := time.Now().Add(filterTimeout)
	for _, item := range items {
		matched, err := pattern.MatchString(name(item))
		if err != nil || time.Now().After(deadline) {
			return nil, badRequest("the name filter takes too long to match; use a simpler expression")
		} else if matched {
			kept = append(kept, item)
		}
	}
	return kept, nil
}

func sorted[T any](r *request, items []T, row func(T) any) []T {
	if column := r.query.Get("sort"); column != "" {
		keys := mapped(items, func(item T) sortKey { return sortKeyAt(row(item), column) })
		order := make([]int, len(items))
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(i, j int) int {
			return cmp.Or(cmp.Compare(keys[i].number, keys[j].number), strings.Compare(keys[i].text, keys[j].text), i-j)
		})
		unsorted := items
		items = mapped(order, func(i int) T { return unsorted[i] })
	}
	if r.flag("sort_reverse") {
		items = slices.Clone(items)
		slices.Reverse(items)
	}
	return items
}
