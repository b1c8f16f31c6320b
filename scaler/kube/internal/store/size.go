package store

import (
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ordinarySize is more than the record of any usual object takes. Only the
	// bytes past it count against a namespace's share, so many small objects never do.
	ordinarySize = 8 << 10
	// maxMetadata bounds an object's labels and owners, of which the API server takes any number.
	// The bound is higher where that part of a namespace's share is.
	maxMetadata, metadataPerShare = 64 << 10, 128
	// bytesPerOwner is an owner's cost in a record and in the indexes, without its text.
	bytesPerOwner     = 128
	bytesPerInterface = 16
	// maxDepth ends the walk of a value that refers to itself.
	maxDepth = 32
)

func metadataSize(object metav1.Object) (bytes int) {
	for key, value := range object.GetLabels() {
		bytes += len(key) + len(value) + 2
	}
	for _, owner := range object.GetOwnerReferences() {
		bytes += bytesPerOwner + len(owner.APIVersion) + len(owner.Kind) + len(owner.Name) + len(owner.UID)
	}
	return bytes
}

// sizeOf estimates the bytes that value refers to, and stops counting once past limit.
func sizeOf(value any, limit int) int {
	s := sizer{limit: limit}
	s.add(reflect.ValueOf(value), 0)
	return s.bytes
}

type sizer struct{ bytes, limit int }

func (s *sizer) add(v reflect.Value, depth int) {
	if s.bytes > s.limit || depth > maxDepth {
		return
	}
	switch v.Kind() { //nolint:exhaustive // The others refer to nothing.
	case reflect.String:
		s.bytes += v.Len()
	case reflect.Pointer, reflect.Interface:
		// Time zones are shared, and are loaded on first use.
		if !v.IsNil() && v.Type() != reflect.TypeFor[*time.Location]() {
			s.bytes += int(v.Elem().Type().Size())
			s.add(v.Elem(), depth+1)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			s.add(v.Field(i), depth)
		}
	case reflect.Slice:
		s.bytes += v.Cap() * int(v.Type().Elem().Size())
		for i := range v.Len() {
			s.add(v.Index(i), depth+1)
		}
	case reflect.Map:
		s.bytes += 2 * v.Len() * int(v.Type().Key().Size()+v.Type().Elem().Size())
		for key, value := range v.Seq2() {
			s.add(key, depth+1)
			s.add(value, depth+1)
		}
	}
}
