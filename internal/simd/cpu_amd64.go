//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// hasAVX2 also vouches for the extensions that came with it. GODEBUG=cpu.bmi1=off makes it false.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT && cpu.X86.HasPCLMULQDQ

const hasNEON = false
