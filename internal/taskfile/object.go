package taskfile

import "slices"

// field ties a key to the place where its value goes.
type field struct {
	key      string
	read     func(value) error
	required bool
}

func optional[T any](key string, target *T, read reader[T]) field {
	return field{key: key, read: func(v value) (err error) {
		*target, err = read(v)
		return err
	}}
}

func required[T any](key string, target *T, read reader[T]) field {
	f := optional(key, target, read)
	f.required = true
	return f
}

// object is a map with a fixed set of keys.
type object struct {
	// place completes "unknown key ... ".
	place  string
	fields []field
	// first is a key that is read before the others, wherever it stands.
	first string
	// ignores, unless nil, picks further keys that are allowed and not read.
	ignores func(key string) bool
}

func (o object) read(v value) error {
	entries, err := v.entries()
	if err != nil {
		return err
	}
	keys := o.keys()
	if o.first != "" {
		entries = moveToFront(entries, o.first)
	}
	given := map[string]bool{}
	for _, entry := range entries {
		key := entry.key.Value
		if o.ignores != nil && o.ignores(key) {
			continue
		}
		index := slices.Index(keys, key)
		if index < 0 {
			return errorAt(entry.key.Line, "unknown key %.60q %s; %s", key, o.place, adviseOnKey(entry, keys))
		}
		if err := o.fields[index].read(entry.value); err != nil {
			return err
		}
		given[key] = true
	}
	for _, field := range o.fields {
		if field.required && !given[field.key] {
			return v.errorf("has no %q; add it", field.key)
		}
	}
	return nil
}

func (o object) keys() []string {
	keys := make([]string, len(o.fields))
	for i, field := range o.fields {
		keys[i] = field.key
	}
	return keys
}

func moveToFront(entries []entry, key string) []entry {
	at := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == key })
	if at < 0 {
		return entries
	}
	return slices.Concat(entries[at:at+1], entries[:at], entries[at+1:])
}
