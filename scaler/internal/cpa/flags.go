// Package cpa knows cluster-proportional-autoscaler (CPA): how to recognise one,
// its command line, and its rules.
package cpa

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Flags is a container's command line, read as CPA 1.11 reads it.
type Flags struct {
	Values map[string]string
	// Unknown are the flags that CPA 1.11 does not have.
	Unknown []string
}

// takesValue knows CPA's own flags, and those of its log, which need no carrying over.
func takesValue(flag string) (takes, known bool) {
	switch flag {
	case "target", "configmap", "namespace", "default-params", "nodelabels", "poll-period-seconds", "max-sync-failures", "kubeconfig",
		"v", "vmodule", "stderrthreshold", "log-dir", "log-file", "log-link", "log-backtrace-at", "log-flush-frequency", "logbuflevel":
		return true, true
	case "version", "logtostderr", "alsologtostderr":
		return false, true
	}
	return false, false
}

// ParseFlags lets the last of a repeated flag win, and skips words that are no flag.
func ParseFlags(words []string) Flags {
	flags := Flags{Values: map[string]string{}}
	for i := 0; i < len(words); i++ {
		if !strings.HasPrefix(words[i], "-") || words[i] == "--" {
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		name = strings.ReplaceAll(name, "_", "-")
		takes, known := takesValue(name)
		if takes && !joined && i+1 < len(words) {
			i++
			value = words[i]
		}
		if known {
			flags.Values[name] = strings.TrimSpace(value)
		} else {
			flags.Unknown = append(flags.Unknown, "--"+name)
		}
	}
	return flags
}

// Runs reports whether a container runs CPA. It goes by the program's name, or by
// the two flags that CPA cannot run without.
func Runs(c corev1.Container) bool {
	words := slices.Concat(c.Command, c.Args)
	flags := ParseFlags(words)
	return strings.Contains(c.Image+" "+strings.Join(words, " "), "proportional-autoscaler") ||
		(flags.Values["target"] != "" && flags.Values["configmap"] != "")
}
