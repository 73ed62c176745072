package adapter

import (
	"log/slog"
	"strings"

	"golang.org/x/time/rate"
)

const warningsPerSecond, warningsAtOnce = 10, 100

// Warnings logs what clients cause, and drops what would flood the log. It is safe for concurrent use.
type Warnings struct {
	logger *slog.Logger
	limit  *rate.Limiter
	common []any
}

// NewWarnings ends each line with the common keys and values.
func NewWarnings(logger *slog.Logger, common ...any) *Warnings {
	return &Warnings{logger, rate.NewLimiter(warningsPerSecond, warningsAtOnce), common}
}

// Warn is slog's.
func (w *Warnings) Warn(what string, args ...any) {
	if w.limit.Allow() {
		w.logger.Warn(what, append(args, w.common...)...)
	}
}

// Shortened returns a copy of as much of a client's text as is worth keeping or logging.
func Shortened(text string) string {
	const maxBytes = 255
	return strings.Clone(text[:min(len(text), maxBytes)])
}
