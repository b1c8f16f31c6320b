package source

// Gap marks a reading that lacks some of its parts: the true value is AtLeast, and
// perhaps more. If AtLeast asks for more replicas than the target has, the engine
// answers it. Otherwise the engine holds the count, in the way that Kind says.
type Gap struct {
	AtLeast float64
	// AtMost is set only for the kind Bounded.
	AtMost float64
	// NotServing is the part of Reading.Value that stands for replicas which carry no load yet.
	NotServing float64
	Kind       GapKind
	// Cause is a fault that says what is missing, and what to do if it lasts.
	Cause error
}

// GapKind says how much is known about a gap. Each kind allows all that the one before does.
type GapKind int

// The values of GapKind.
const (
	// Faulty needs somebody to act, so the count holds by the error Cause.
	Faulty GapKind = iota
	// Routine passes by itself, so the count holds by a number where one can hold it.
	// An error would start the user's fallback.
	Routine
	// Estimated also has a fair estimate in Reading.Value. That is the answer
	// where there is no count to hold, as in a formula.
	Estimated
	// Bounded also has an upper bound in AtMost, which may lower the count.
	Bounded
)

// KindOfNewPods returns the kind of a gap that is only pods too new to have a sample,
// if they are assumed to be as busy as the busiest. A large workload nearly always
// has such a pod, and would never scale down if one in twenty could hold it.
func KindOfNewPods(starting, measured int, otherwise GapKind) GapKind {
	if 20*starting < starting+measured {
		return Bounded
	}
	return otherwise
}
