//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// hasAVX2 also vouches for the extensions that came with it. GODEBUG=cpu.bmi1=off makes it false.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT && cpu.X86.HasPCLMULQDQ

// GODEBUG=cpu.avx512f=off makes hasAVX512 false. Asking for VBMI2 leaves out the first
// CPUs to have it, which slow down when they use it.
var hasAVX512 = hasAVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VBMI2

const hasNEON = false
