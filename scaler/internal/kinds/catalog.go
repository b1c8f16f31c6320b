package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/fault"
)

// Name is a kind as a person spelt it, or else as an object refers to it.
type Name struct {
	Spelling string
	Exact    schema.GroupKind
}

func (n Name) String() string {
	if n.Spelling != "" {
		return n.Spelling
	}
	return n.Exact.String()
}

// Catalog is a set of kinds.
type Catalog struct {
	bySpelling  map[string][]Kind
	byGroupKind map[schema.GroupKind][]Kind
}

// NewCatalog keeps the first version that it is given of each kind.
func NewCatalog(kinds []Kind) *Catalog {
	c := &Catalog{map[string][]Kind{}, map[schema.GroupKind][]Kind{}}
	for _, kind := range kinds {
		if known := c.byGroupKind[kind.GroupKind]; known == nil {
			c.byGroupKind[kind.GroupKind] = []Kind{kind}
		}
		preferred := c.byGroupKind[kind.GroupKind][0]
		for _, spelling := range kind.Spellings() {
			if !slices.ContainsFunc(c.bySpelling[spelling], func(k Kind) bool { return k.GroupKind == kind.GroupKind }) {
				c.bySpelling[spelling] = append(c.bySpelling[spelling], preferred)
			}
		}
	}
	return c
}

// Lookup returns every kind that goes by name.
func (c *Catalog) Lookup(name Name) []Kind {
	if name.Spelling == "" {
		return c.byGroupKind[name.Exact]
	}
	return c.bySpelling[strings.ToLower(name.Spelling)]
}

// Find returns the one kind that goes by name. It does not guess between two groups.
func (c *Catalog) Find(name Name) (Kind, error) {
	switch kinds := c.Lookup(name); len(kinds) {
	case 1:
		return kinds[0], nil
	case 0:
		return Kind{}, fault.Missing("there is no kind %s: %s", fault.Quote(name.String()), c.advice(name))
	default:
		var choices []string
		for _, kind := range kinds {
			choices = append(choices, kind.QualifiedResource())
		}
		slices.Sort(choices)
		return Kind{}, fault.Invalid("several kinds are called %s: write one of %s", fault.Quote(name.String()), fault.List(choices))
	}
}

// Names returns the name of each kind, sorted.
func (c *Catalog) Names() []string {
	var names []string
	for kind := range c.byGroupKind {
		names = append(names, kind.Kind)
	}
	slices.Sort(names)
	return names
}

func (c *Catalog) advice(name Name) string {
	if name.Spelling != "" {
		if nearest := fault.Nearest(name.Spelling, append(Builtin.Names(), c.Names()...)); nearest != "" {
			return "install its CRD, or did you mean " + nearest + "?"
		}
	}
	return "install its CRD, or correct the spelling (see kubectl api-resources)"
}
