package main

// The kernels here make a word of a mask from each 64 rows.

type number struct {
	name  string
	size  int
	float bool
}

var numbers = []number{{"Int8", 1, false}, {"Int16", 2, false}, {"Int32", 4, false}, {"Int64", 8, false}, {"Float32", 4, true}, {"Float64", 8, true}}

const eachByte = 0x0101010101010101

func bitWeights() vector { return constant(0x8040201008040201, 0x8040201008040201) }

// sixteen leaves in dst a byte for each of 16 rows, from the lanes of ones or zeros that test gives.
func sixteen(dst vector, size int, test func() vector) {
	scope(func() {
		if size == 1 {
			v := test()
			or.into(dst, v, v)
			return
		}
		half := func() vector {
			if size == 2 {
				return test()
			}
			v := fresh()
			sixteen(v, size/2, test)
			return v
		}
		evens.into(dst, half(), half())
	})
}

// word leaves in scratch a bit for each of 64 rows.
func word(weights vector, size int, test func() vector) {
	scope(func() {
		var parts [4]vector
		for i := range parts {
			parts[i] = fresh()
			sixteen(parts[i], size, test)
			and.into(parts[i], parts[i], weights)
		}
		all := addPairs.on(addPairs.on(parts[0], parts[1]), addPairs.on(parts[2], parts[3]))
		emit("VMOV V%d.D[0], %s", addPairs.into(all, all, all), scratch)
	})
}

func compare(t number) {
	text("compare"+t.name, "dst *byte, x *byte, y *byte, stepX int, stepY int, turns int, less uint64", "")
	dst, x, y, stepX, stepY, turns, weights := arg("dst"), arg("x"), arg("y"), arg("stepX"), arg("stepY"), arg("turns"), bitWeights()
	emit("SUB $%d, %s", 64*t.size, stepX)
	emit("SUB $%d, %s", 64*t.size, stepY)
	emit("CBNZ %s, less", arg("less"))
	for _, name := range []string{"equal", "less"} {
		loop(name, turns, 1, func() {
			word(weights, t.size, func() vector { return t.test(name == "less", next(x), next(y)) })
			emit("MOVD.P %s, 8(%s)", scratch, dst)
			emit("ADD %s, %s", stepX, x)
			emit("ADD %s, %s", stepY, y)
		})
		emit("RET")
	}
}

// test is a < b or a = b, where all NaNs are equal, and above every number.
func (t number) test(less bool, a, b vector) vector {
	switch same := fEqual.of(t.size); {
	case !t.float && less:
		return greater.of(t.size).into(a, b, a)
	case !t.float:
		return equal.of(t.size).into(a, a, b)
	case less:
		notLess := fNotLess.of(t.size).into(b, a, b)
		return andNot.into(a, same.into(a, a, a), notLess)
	default:
		both := same.on(a, b)
		return orNot.into(a, both, or.into(a, same.into(a, a, a), same.into(b, b, b)))
	}
}

// within takes the bits of the ends of a range.
func within(t number) {
	text("within"+t.name, "dst *uint64, x *byte, turns int, lo int64, hi int64, flip uint64", "")
	dst, x, turns, flip, weights := arg("dst"), arg("x"), arg("turns"), arg("flip"), bitWeights()
	lo, hi := spread(arg("lo"), t.size), spread(arg("hi"), t.size)
	if !t.float {
		sub.of(t.size).into(hi, hi, lo)
	}
	loop("loop", turns, 1, func() {
		word(weights, t.size, func() vector {
			v := next(x)
			if t.float {
				return and.into(v, fNotLess.on(v, lo), fNotLess.on(hi, v))
			}
			return notBelow.of(t.size).into(v, hi, sub.of(t.size).into(v, v, lo))
		})
		emit("EOR %s, %s", flip, scratch)
		emit("MOVD.P %s, 8(%s)", scratch, dst)
	})
	emit("RET")
}

func classify() {
	text("csvClassify", "dst *uint64, data *byte, n int, delim uint64", "seen uint64")
	dst, data, n, weights := arg("dst"), arg("data"), arg("n"), bitWeights()
	char := func(c uint64) vector { return constant(c*eachByte, c*eachByte) }
	marks, space, tab := []vector{spread(arg("delim"), 1), char('\n'), char('\r'), char('"')}, char(' '), char('\t')
	spaces, high := char(0), char(0)
	const quotes, seen = "R13", "R14"
	emit("MOVD ZR, %s", quotes)
	loop("loop", n, 64, func() {
		block := [4]vector{next(data), next(data), next(data), next(data)}
		for _, v := range block {
			scope(func() {
				or.into(high, high, v)
				or.into(spaces, spaces, andNot.on(or.on(equal.on(v, space), equal.on(v, tab)), equal.on(v, marks[0])))
			})
		}
		for _, mark := range marks {
			i := -1
			word(weights, 1, func() vector { i++; return equal.on(block[i], mark) })
			emit("MOVD.P %s, 8(%s)", scratch, dst)
		}
		emit("ORR %s, %s", scratch, quotes)
	})
	emit("CMP ZR, %s", quotes)
	emit("CSET NE, %s", seen)
	for i, v := range []vector{spaces, and.on(high, char(0x80))} {
		fold(v, or)
		emit("CMP ZR, %s", scratch)
		emit("CSET NE, %s", scratch)
		emit("ORR %s<<%d, %s", scratch, i+1, seen)
	}
	leave("seen", seen)
}
