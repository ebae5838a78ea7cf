package main

import (
	"fmt"
	"math/bits"
	"strings"
)

var (
	code, declarations strings.Builder
	// offsets has the place in the frame of each parameter and result of the current function.
	offsets map[string]int
	// taken has a bit for each vector register in use.
	taken uint32
)

// text starts a kernel. Each parameter is a name and a type of eight bytes.
func text(name, parameters, result string) {
	offsets, taken = map[string]int{}, 0
	for _, p := range strings.Split(strings.TrimSuffix(parameters+", "+result, ", "), ", ") {
		offsets[strings.Fields(p)[0]] = 8 * len(offsets)
	}
	if result != "" {
		result = " (" + result + ")"
	}
	fmt.Fprintf(&declarations, "\n//go:noescape\nfunc %sNEON(%s)%s\n", name, parameters, result)
	fmt.Fprintf(&code, "\nTEXT ·%sNEON(SB), NOSPLIT, $0-%d\n", name, 8*len(offsets))
}

func emit(format string, args ...any) { fmt.Fprintf(&code, "\t"+format+"\n", args...) }

func label(name string) { fmt.Fprintf(&code, "\n%s:\n", name) }

// scratch is the general register that any function here may overwrite.
const scratch = "R15"

// arg loads a parameter into a general register of its own.
func arg(name string) string {
	r := fmt.Sprintf("R%d", offsets[name]/8)
	emit("MOVD %s+%d(FP), %s", name, offsets[name], r)
	return r
}

func leave(result, r string) {
	emit("MOVD %s, %s+%d(FP)", r, result, offsets[result])
	emit("RET")
}

// loop repeats body while count, which starts as a positive multiple of step, lasts.
func loop(name, count string, step int, body func()) {
	label(name)
	scope(body)
	emit("SUBS $%d, %s", step, count)
	emit("BGT %s", name)
}

// A vector is one of the 32 registers of 16 bytes.
type vector int

func (v vector) as(size int) string {
	return fmt.Sprintf("V%d.%c%d", v, "BHSD"[bits.TrailingZeros(uint(size))], 16/size)
}

func fresh() vector {
	v := bits.TrailingZeros32(^taken)
	if v == 32 {
		panic("out of vector registers")
	}
	taken |= 1 << v
	return vector(v)
}

// scope frees the registers that body takes.
func scope(body func()) {
	before := taken
	body()
	taken = before
}

// spread returns a vector with the low size bytes of a general register in each lane.
func spread(r string, size int) vector {
	v := fresh()
	emit("VDUP %s, %s", r, v.as(size))
	return v
}

// constant returns a vector of two words.
func constant(lo, hi uint64) vector {
	emit("MOVD $%#x, %s", lo, scratch)
	v := spread(scratch, 8)
	if hi != lo {
		emit("MOVD $%#x, %s", hi, scratch)
		emit("VMOV %s, V%d.D[1]", scratch, v)
	}
	return v
}

// next loads 16 bytes, and moves the pointer past them.
func next(pointer string) vector {
	v := fresh()
	emit("VLD1.P 16(%s), [%s]", pointer, v.as(1))
	return v
}

// fold combines the two words of v by op, and leaves the result in scratch.
func fold(v vector, op instruction) {
	scope(func() {
		other := fresh()
		emit("VEXT $8, %s, %s, %s", v.as(1), v.as(1), other.as(1))
		op.into(other, other, v)
		emit("VMOV V%d.D[0], %s", other, scratch)
	})
}

// An instruction takes two vectors and gives one. Go's assembler lacks most of those on
// floats and signed integers, so all are written as words.
type instruction struct {
	name string
	word uint32
}

// These are for lanes of one byte until of says otherwise.
var (
	add, sub, addPairs   = instruction{"add", 0x4e208400}, instruction{"sub", 0x6e208400}, instruction{"addp", 0x4e20bc00}
	equal, greater       = instruction{"cmeq", 0x6e208c00}, instruction{"cmgt", 0x4e203400}
	notBelow, shareBits  = instruction{"cmhs", 0x6e203c00}, instruction{"cmtst", 0x4e208c00}
	and, or, xor         = instruction{"and", 0x4e201c00}, instruction{"orr", 0x4ea01c00}, instruction{"eor", 0x6e201c00}
	andNot, orNot, evens = instruction{"bic", 0x4e601c00}, instruction{"orn", 0x4ee01c00}, instruction{"uzp1", 0x4e001800}
)

// These are for doubles. The least and the most of a number and a NaN are the number.
var (
	fAdd, fSub, fMul = instruction{"fadd", 0x4e60d400}, instruction{"fsub", 0x4ee0d400}, instruction{"fmul", 0x6e60dc00}
	fAddProduct      = instruction{"fmla", 0x4e60cc00}
	fLeast, fMost    = instruction{"fminnm", 0x4ee0c400}, instruction{"fmaxnm", 0x4e60c400}
	fEqual           = instruction{"fcmeq", 0x4e60e400}
	fNotLess         = instruction{"fcmge", 0x6e60e400}
)

// of gives an instruction for lanes of size bytes.
func (i instruction) of(size int) instruction {
	name := fmt.Sprintf("%s.%d", i.name, 8*size)
	if i.name[0] == 'f' {
		return instruction{name, i.word&^(1<<22) | uint32(size/8)<<22}
	}
	return instruction{name, i.word | uint32(bits.TrailingZeros(uint(size)))<<22}
}

func (i instruction) into(dst, a, b vector) vector {
	emit("WORD $%#08x // %s v%d, v%d, v%d", i.word|uint32(b)<<16|uint32(a)<<5|uint32(dst), i.name, dst, a, b)
	return dst
}

// on puts the result in a new register.
func (i instruction) on(a, b vector) vector { return i.into(fresh(), a, b) }
