package tidemark

import (
	"encoding"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// store writes a state as its version, then its JSON.
func (p *Process[K, E, S, R]) store(state *S) ([]byte, error) {
	text, err := json.Marshal(state)
	if err != nil {
		return nil, fmt.Errorf("store the state: %w", err)
	}
	return append(binary.AppendUvarint(nil, uint64(p.Version)), text...), nil
}

func (p *Process[K, E, S, R]) load(stored []byte) (state S, err error) {
	// A panic here is the deployment's fault, and must not make dead letters of the events.
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("reading the state panicked: %v", panicked)
		}
	}()
	number, size := binary.Uvarint(stored)
	switch version := uint(number); {
	case size <= 0:
		return state, errors.New("the state has no version")
	case version > p.Version:
		return state, fmt.Errorf("the state is version %d, and this program knows only %d: deploy the later program", version, p.Version)
	case version == p.Version:
		if err := json.Unmarshal(stored[size:], &state); err != nil {
			return state, fmt.Errorf("the state does not fit its type (%w): raise Version, and convert it in Migrate", err)
		}
	case p.Migrate == nil:
		return state, fmt.Errorf("the state is version %d, and the handler is version %d: give it a Migrate", version, p.Version)
	default:
		if state, err = p.Migrate(version, append([]byte(nil), stored[size:]...)); err != nil {
			return state, fmt.Errorf("migrate the state from version %d: %w", version, err)
		}
	}
	return state, nil
}

// placedType is a type, and whether encoding/json can take its address there. It cannot in a map.
type placedType struct {
	reflect.Type
	addressable bool
}

// checkStorable refuses a type of which encoding/json would lose a part without an error.
func checkStorable(t reflect.Type, addressable bool, seen map[placedType]bool) error {
	if seen[placedType{t, addressable}] {
		return nil
	}
	seen[placedType{t, addressable}] = true
	if t.Kind() != reflect.Interface && marshals(reflect.PointerTo(t)) {
		if !addressable && !marshals(t) {
			return fmt.Errorf("in a map, %v would be stored empty: use a pointer to it", t)
		}
		return checkNotPromoted(t)
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return checkStorable(t.Elem(), true, seen)
	case reflect.Array:
		return checkStorable(t.Elem(), addressable, seen)
	case reflect.Map:
		if key := reflect.Zero(t.Key()); key.Kind() != reflect.String && !key.CanInt() && !key.CanUint() && !marshals(t.Key()) {
			return fmt.Errorf("JSON cannot have %v as a map's key", t.Key())
		}
		return checkStorable(t.Elem(), false, seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Tag.Get("json") == "-" {
				continue
			}
			if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct) {
				return fmt.Errorf("%s would not be stored: export it, or tag it `json:\"-\"`", f.Name)
			}
			if err := checkStorable(f.Type, addressable, seen); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
		}
	case reflect.Interface, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%v would not come back from JSON as it was", t)
	}
	return nil
}

// checkNotPromoted refuses a struct that embeds a marshaler, such as time.Time, whose method leaves out the other fields.
func checkNotPromoted(t reflect.Type) error {
	if t.Kind() != reflect.Struct || t.NumField() == 1 {
		return nil
	}
	for f := range t.Fields() {
		if f.Anonymous && (marshals(f.Type) || marshals(reflect.PointerTo(f.Type))) {
			return fmt.Errorf("only the embedded %v would be stored: give that field a name", f.Type)
		}
	}
	return nil
}

func marshals(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
