package fields

import "strings"

// ItemPath is a path through one item of a list, such as .spec.nodeSets[name].count.
type ItemPath struct {
	// List is the list's path. Key is the field that names an item, and Field the path within it.
	List, Key, Field string
}

// ParseItemPath reports whether path goes through a list.
func ParseItemPath(path string) (ItemPath, bool) {
	list, rest, _ := strings.Cut(path, "[")
	key, field, found := strings.Cut(rest, "]")
	return ItemPath{list, key, field}, found
}

func (p ItemPath) String() string { return p.List + "[" + p.Key + "]" + p.Field }

// Items returns the list's items by name. A name that several share maps to nil, since it picks none.
func (p ItemPath) Items(object map[string]any) map[string]map[string]any {
	items := map[string]map[string]any{}
	for _, item := range Maps(object, p.List) {
		name := Text(item, p.Key)
		if _, shared := items[name]; shared {
			item = nil
		}
		if name != "" {
			items[name] = item
		}
	}
	return items
}

// Counts returns the count of each item that has one.
func (p ItemPath) Counts(object map[string]any) map[string]int64 {
	counts := map[string]int64{}
	for name, item := range p.Items(object) {
		if count := Count(item, p.Field); count != nil {
			counts[name] = *count
		}
	}
	return counts
}
