package prometheus

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/fault"
)

const (
	// largeAnswerBytes is how much of an answer is read without waiting for a turn.
	largeAnswerBytes = 256 << 10

	// What a sample and its map take, besides the text of the labels.
	bytesPerSample = 384
	bytesPerLabel  = 64

	maxKeptLabels     = 16
	maxKeptLabelBytes = 100
)

var errTooLarge = errors.New("the answer is too large")

// body is an answer's text. It fails past its limit, and records why it failed.
type body struct {
	from  io.Reader
	limit int64
	// turn, if set, is held from largeAnswerBytes on. Closing cancelled ends the wait for it.
	turn      chan struct{}
	cancelled <-chan struct{}

	read    int64
	hasTurn bool
	err     error
}

func (b *body) Read(into []byte) (int, error) {
	if b.turn != nil && !b.hasTurn && b.read >= largeAnswerBytes {
		select {
		case b.turn <- struct{}{}:
			b.hasTurn = true
		case <-b.cancelled:
			b.err = context.DeadlineExceeded
		}
	}
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.from.Read(into)
	if b.read += int64(n); b.read > b.limit {
		n, err = 0, errTooLarge
	}
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

func (b *body) endTurn() {
	if b.hasTurn {
		<-b.turn
	}
}

func sampleBytes(sample *model.Sample) int {
	bytes := bytesPerSample
	for name, value := range sample.Metric {
		bytes += bytesPerLabel + len(name) + len(value)
	}
	return bytes
}

func vectorBytes(vector model.Vector) (bytes int) {
	for _, sample := range vector {
		bytes += sampleBytes(sample)
	}
	return bytes
}

// abridged returns enough of a series' labels for Explain to show which one it is.
func abridged(metric model.Metric) model.Metric {
	names := slices.Sorted(maps.Keys(metric))
	kept := model.Metric{}
	for _, name := range names[:min(len(names), maxKeptLabels)] {
		kept[model.LabelName(fault.Clip(string(name), maxKeptLabelBytes))] = model.LabelValue(fault.Clip(string(metric[name]), maxKeptLabelBytes))
	}
	return kept
}
