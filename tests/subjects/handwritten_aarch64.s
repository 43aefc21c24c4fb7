// Shapes of AArch64 code that compilers make seldom or never. Each function takes and gives a long.
// The library asks for BTI, so a CPU that has it faults if a landing pad is lost.
  .arch armv8.5-a+sve

.macro function name
  .globl \name
  .protected \name
  .type \name, %function
\name:
  .cfi_startproc
.endm

// One that the tests call through a pointer.
.macro padded name
  function \name
  bti c
.endm

// For a function with no landing pad, so that its first instruction can be the awkward one.
.macro bare name
  .globl call_\name
call_\name:
  bti c
  b \name
  function \name
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro enter
  stp x29, x30, [sp, #-16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
.endm

.macro leave
  ldp x29, x30, [sp], #16
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
.endm

.macro site name
  .globl \name\()_site
  .protected \name\()_site
\name\()_site:
.endm

  .text

padded increment
  add x0, x0, #1
  ret
end increment

bare only_returns
  ret
end only_returns

bare starts_with_madd
  madd x0, x0, x0, x0
  ret
end starts_with_madd

// ---- A first instruction that depends on where it is ----

bare starts_with_adrp
  adrp x1, table
  ldr x0, [x1, :lo12:table + 8]
  ret
end starts_with_adrp

bare starts_with_adr
  adr x1, 1f
  ldrb w0, [x1, #3]
  ret
1:
  ret  // data, which must stay as it is
end starts_with_adr

.macro literal name, load, move
bare \name
  \load, 1f
  \move
  ret
1:
  ret  // data
  b .
  .quad 7
end \name
.endm
literal loads_w, "ldr w0", nop
literal loads_x, "ldr x0", nop
literal loads_sw, "ldrsw x0", nop
literal loads_x16, "ldr x16", "mov x0, x16"
literal loads_s, "ldr s3", "fmov w0, s3"
literal loads_d, "ldr d30", "fmov x0, d30"
literal loads_q, "ldr q31", "mov x0, v31.d[1]"
literal loads_nothing, "ldr xzr", nop
literal prefetches, "prfm pldl1keep", nop

bare starts_with_cbz
  cbz x0, 1f
  mov x0, #10
  ret
1:
  mov x0, #20
  ret
end starts_with_cbz

bare starts_with_tbnz
  tbnz x0, #40, 1f
  mov x0, #10
  ret
1:
  mov x0, #20
  ret
end starts_with_tbnz

// Its caller has set the flags, x16 and x17, as one may that knows its callee.
function takes_flags
  b.eq 1f
  add x0, x16, x17
1:
  ret
end takes_flags

padded sets_flags
  mov x16, #300
  mov x17, #4
  cmp x0, #5
  b takes_flags
end sets_flags

// ---- Loops and tail calls ----

bare loop_to_entry
  sub x0, x0, #1
  cbnz x0, loop_to_entry
  ret
end loop_to_entry

padded loop_past_pad
1:
  subs x0, x0, #1
  b.ne 1b
  ret
end loop_past_pad

bare self_tail_call
  enter
  subs x0, x0, #1
  leave
  b.eq 1f
  b self_tail_call
1:
  ret
end self_tail_call

padded tail_if_odd
  tbnz x0, #0, increment
  ret
end tail_if_odd

padded tail_through_pointer
  adr x16, increment
  br x16
end tail_through_pointer

// Jumps to one of its own labels if x0 is 0, and else to another function, by one instruction.
padded label_or_tail
  adrp x1, targets
  add x1, x1, :lo12:targets
  ldr x16, [x1, x0, lsl #3]
  br x16
.Llabel:
  bti j
  mov x0, #50
  ret
end label_or_tail

padded switches
  adr x1, 1f
  add x1, x1, x0, lsl #3
  br x1
1:
  bti j
  ret
  bti j
  mov x0, #60
  ret
end switches

// Its switch can go to its first instruction, so it is called only where pages are not guarded.
bare switch_to_entry
  subs x0, x0, #1
  cset x2, eq
  adr x1, switch_to_entry
  mov x3, #1f - switch_to_entry
  mul x2, x2, x3
  add x1, x1, x2
  br x1
1:
  ret
end switch_to_entry

// As LLVM 14 has it: the unwind table says nothing of the epilogue, or of the path with no frame.
padded undescribed_epilogue
  cbz x0, 1f
  enter
  bl increment
  ldp x29, x30, [sp], #16
  b increment
1:
  ret
end undescribed_epilogue

padded has_cold_part
  enter
  cbz x0, has_cold_part.cold
.Lwarm:
  leave
  ret
end has_cold_part

  .type has_cold_part.cold, %function
has_cold_part.cold:
  .cfi_startproc
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x0, #70
  b .Lwarm
end has_cold_part.cold

// As a linker leaves it for an erratum of the Cortex-A53.
padded has_veneer
  b .Lveneer
.Lafter_veneer:
  ret
end has_veneer
.Lveneer:
  add x0, x0, #80
  b .Lafter_veneer

// ---- Pointer authentication ----

function signs
  paciasp
  .cfi_negate_ra_state
  enter
  bl increment
  leave
  autiasp
  .cfi_negate_ra_state
  ret
end signs

function returns_signed
  paciasp
  .cfi_negate_ra_state
  retaa
end returns_signed

// ---- Sequences ----

// Adds 1 to the word at x0, and gives the sum.
bare starts_exclusive
  ldaxr x1, [x0]
site exclusive
  add x1, x1, #1
  stlxr w2, x1, [x0]
  cbnz w2, starts_exclusive
  mov x0, x1
  ret
end starts_exclusive

bare starts_with_prefix
  movprfx z1, z2
  add z1.d, z1.d, #1
  ret
end starts_with_prefix

// ---- System calls and imports ----

padded asks_pid
  mov x8, #172
site pid
  svc #0
  mov x8, #173
  svc #0
  ret
end asks_pid

padded any_call
  mov w8, w0
site any
  svc #0
  ret
end any_call

function unmaps_itself
  mov x8, #215
site unmapping
  svc #0
  mov x8, #93
  svc #0
  brk #0
end unmaps_itself

padded calls_imports
  enter
  cbz x0, 1f
  bl labs
1:
  adrp x1, :got:llabs
  ldr x1, [x1, :got_lo12:llabs]
  mov x2, x1
  blr x2
  leave
  b imaxabs
end calls_imports

// As _dl_find_object, whose hook can answer for it. Its argument is two words: an address, and where
// the answer goes.
padded call_finds_object
  ldp x0, x1, [x0]
  b finds_object
end call_finds_object

function finds_object
  paciasp
  .cfi_negate_ra_state
  mov x0, #-1
  autiasp
  .cfi_negate_ra_state
  ret
end finds_object

// ---- What is refused ----

function falls_off_its_end
  add x0, x0, #1
end falls_off_its_end

function calls_its_middle
  mov x1, x30
  bl 1f
  ret x1
1:
  ret
end calls_its_middle

function has_table_and_jump
  adr x1, 1f
  ldr x1, [x1]
  br x1
1:
  .quad 0
end has_table_and_jump

function leaves_with_frame
  enter
  b increment
end leaves_with_frame

  .globl has_no_unwind_table
  .type has_no_unwind_table, %function
has_no_unwind_table:
  bti c
site bare_marker
  nop
  ret
  .size has_no_unwind_table, . - has_no_unwind_table

// ---- State ----

// Register n holds 0x8000000000004200 + n at the site, but x27 is `table` and x28 is 2. The halves
// of vector n hold 0x100 + n and 0x200 + n. The argument is where they are all to be put afterwards,
// and its first word has the flags.
padded loaded
  sub sp, sp, #176
  .cfi_def_cfa_offset 176
  .irp n, 19,20,21,22,23,24,25,26,27,28,29,30
    str x\n, [sp, #8 * (\n - 17)]
    .cfi_rel_offset x\n, 8 * (\n - 17)
  .endr
  .irp n, 8,9,10,11,12,13,14,15
    str d\n, [sp, #8 * (\n + 6)]
  .endr
  mov x1, #1000
  stp x0, x1, [sp]
  ldr x1, [x0]
  msr nzcv, x1
  msr fpsr, xzr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    mov x1, #0x100 + \n
    fmov d\n, x1
    mov x1, #0x200 + \n
    mov v\n\().d[1], x1
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,29,30
    mov x\n, #0x4200 + \n
    movk x\n, #0x8000, lsl #48
  .endr
  adrp x27, table
  add x27, x27, :lo12:table
  mov x28, #2
site loaded
  nop
  str x0, [sp, #8]
  ldr x0, [sp]
  .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    str x\n, [x0, #8 * \n]
  .endr
  mrs x1, nzcv
  str x1, [x0]
  ldr x1, [sp, #8]
  mrs x2, fpsr
  stp x1, x2, [x0, #8 * 31]
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str q\n, [x0, #16 * (17 + \n)]
  .endr
  .irp n, 8,9,10,11,12,13,14,15
    ldr d\n, [sp, #8 * (\n + 6)]
  .endr
  .irp n, 19,20,21,22,23,24,25,26,27,28,29,30
    ldr x\n, [sp, #8 * (\n - 17)]
    .cfi_restore x\n
  .endr
  add sp, sp, #176
  .cfi_def_cfa_offset 0
  ret
end loaded

// Each holds two scalable vectors and two predicates across its site, and puts them at x0.
.macro holds_vectors name, start, stop
padded \name
  .irp n, 8,9,10,11,12,13,14,15
    str d\n, [x0, #1024 + 8 * \n]
  .endr
  \start
  index z0.b, #1, #1
  index z31.b, #3, #5
  ptrue p0.h
  ptrue p15.s
site \name
  nop
  str z0, [x0]
  str z31, [x0, #1, mul vl]
  str p0, [x0, #16, mul vl]
  str p15, [x0, #17, mul vl]
  \stop
  .irp n, 8,9,10,11,12,13,14,15
    ldr d\n, [x0, #1024 + 8 * \n]
  .endr
  ret
end \name
.endm
holds_vectors scalable, nop, nop
holds_vectors streaming, ".inst 0xd503437f", ".inst 0xd503427f"  // smstart sm, smstop sm

  .data
  .p2align 3
  .globl table
  .protected table
table:
  .quad 0x8877665544332211, -2
targets:
  .quad .Llabel, increment

  .section .note.gnu.property, "a"
  .p2align 3
  .word 4, 16, 5
  .asciz "GNU"
  .word 0xc0000000, 4, 1, 0  // GNU_PROPERTY_AARCH64_FEATURE_1_BTI

  .section .note.GNU-stack, "", %progbits
