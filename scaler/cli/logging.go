package cli

import (
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

type logging struct{ level, format string }

func (l *logging) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.level, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&l.format, "log-format", "text", "text or json")
}

// logger returns the configured logger. It also sends the default log and klog to it.
func (l *logging) logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(l.level)); err != nil {
		return nil, usagef("--log-level %q is unknown: use debug, info, warn or error", l.level)
	}
	options := &slog.HandlerOptions{Level: level}
	var log *slog.Logger
	switch strings.ToLower(l.format) {
	case "text":
		log = slog.New(slog.NewTextHandler(out, options))
	case "json":
		log = slog.New(slog.NewJSONHandler(out, options))
	default:
		return nil, usagef("--log-format %q is unknown: use text or json", l.format)
	}
	klog.SetSlogLogger(log)
	slog.SetDefault(log)
	return log, nil
}
