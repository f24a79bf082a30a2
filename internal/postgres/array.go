package postgres

// ListColumn passes a list for each row. unnest cannot make rows of arrays, so the
// lists travel as one array, and each row has the bounds of its slice.
type ListColumn[T any] struct {
	Values      []T
	First, Last []int32
}

// PackBytes returns a slab of bytes. Both pgx and Postgres copy a large bytea[] several times over, and this only once.
func PackBytes[Row any](rows []Row, value func(Row) []byte) ListColumn[byte] {
	size := 0
	for _, row := range rows {
		size += len(value(row))
	}
	s := ListColumn[byte]{Values: make([]byte, 0, size)}
	for _, row := range rows {
		s.Add(value(row))
	}
	return s
}

// Add appends the next row's list.
func (s *ListColumn[T]) Add(list []T) {
	s.First = append(s.First, int32(len(s.Values))+1)
	s.Values = append(s.Values, list...)
	s.Last = append(s.Last, int32(len(s.Values)))
}
