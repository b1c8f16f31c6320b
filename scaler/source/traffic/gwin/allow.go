package gwin

import (
	"fmt"
	"slices"

	"github.com/farscale/farscale/scaler/backend/yandex"
	"github.com/farscale/farscale/scaler/fault"
)

// everything stands for every id.
const everything = "*"

// allowList says which groups each namespace's objects may name. Tenants write
// the ids, and farscale's service account can read everyone's.
type allowList struct {
	pairs map[allowed]bool
	ids   map[yandex.ID]bool
}

type allowed struct {
	namespace string
	id        yandex.ID
}

func newAllowList(configured map[string][]string) (allowList, error) {
	list := allowList{map[allowed]bool{}, map[yandex.ID]bool{}}
	for namespace, texts := range configured {
		for _, text := range texts {
			id, err := yandex.ParseID(text)
			if text == everything {
				id = everything
			} else if err != nil {
				return allowList{}, fmt.Errorf("yandex.allow, under %s: %w", fault.Quote(namespace), err)
			}
			list.pairs[allowed{namespace, id}] = true
			list.ids[id] = true
		}
	}
	return list, nil
}

func (l allowList) check(namespace string, id yandex.ID) error {
	if l.pairs[allowed{namespace, id}] || l.pairs[allowed{namespace, everything}] {
		return nil
	}
	return fault.Denied("namespace %s may not read the Yandex Cloud group %s: add it to farscale's configuration, as yandex: {allow: {%s: [%s]}}",
		namespace, id, namespace, id)
}

// covers reports whether any namespace could ask for the group's traffic.
func (l allowList) covers(group *yandex.BackendGroup) bool {
	return l.ids[everything] || l.ids[group.ID] || slices.ContainsFunc(group.Backends, func(b yandex.Backend) bool {
		return slices.ContainsFunc(b.TargetGroups, func(id yandex.ID) bool { return l.ids[id] })
	})
}
