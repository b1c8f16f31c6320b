package engine

import "github.com/farscale/farscale/scaler/source"

// A parsed trigger is much larger than its text: each word may become a term of a
// selector, a step of a ladder, or a selector of a query with its added matchers.
// Long text is charged about twice what it keeps, since the collector needs as much again.
const (
	bytesPerTrigger = 1024
	bytesPerKey     = 160
	bytesPerWord    = 128
	// The text is kept as it was sent, as it was parsed, and as it is passed on.
	bytesPerByte = 6
)

// costOf estimates, without parsing it, the bytes that a cached trigger keeps.
func (c *cache) costOf(caller source.Caller) int64 {
	cost := bytesPerTrigger + len(caller.Namespace) + len(caller.Name)
	if size := sizeOf(caller.Metadata); size <= int(c.limits.Metadata) { // Of a larger one, only the refusal is kept.
		cost += bytesPerByte * size
		for _, value := range caller.Metadata {
			cost += bytesPerKey + bytesPerWord*countWords(value)
		}
	}
	return int64(cost)
}

func sizeOf(metadata map[string]string) int {
	size := 0
	for key, value := range metadata {
		size += len(key) + len(value)
	}
	return size
}

// countWords counts the runs of characters that a name can have.
func countWords(text string) (words int) {
	inWord := false
	for _, c := range []byte(text) {
		isName := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '.' || c == ':'
		if isName && !inWord {
			words++
		}
		inWord = isName
	}
	return words
}
