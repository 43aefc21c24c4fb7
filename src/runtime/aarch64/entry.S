// Where stubs call the runtime; site_abi.h has the convention. The id is in w16, and the stub has
// saved that register and x30.

#define OWNER 0
#define HEAD 8
#define LIMIT 16
#define SLOTS 4096
#define SLOT_SIZE 16
#define STAMP_BIT 1
#define POINTEE_COUNT 0x3e0
#define STUB_FRAME 16

// In RuntimeSettings, and in WipedPage.
#define SWITCHED_OFF 1
#define EXTENSIONS 8
#define HINTS 16

#define SCRATCH_FRAME 64
#define FULL_FRAME 176

#define SVCR s3_3_c4_c2_2
#define TCO s3_3_c4_c2_7

.macro function name
  .globl \name
  .hidden \name
  .type \name, %function
  .p2align 6
\name:
  .cfi_startproc
.endm

.macro label name
  .globl \name
  .hidden \name
\name:
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro save first, second, offset
  stp \first, \second, [sp, #\offset]
  .cfi_rel_offset \first, \offset
  .cfi_rel_offset \second, \offset + 8
.endm

.macro restore first, second, offset
  ldp \first, \second, [sp, #\offset]
  .cfi_restore \first
  .cfi_restore \second
.endm

.macro grow size
  sub sp, sp, #\size
  .cfi_adjust_cfa_offset \size
.endm

.macro shrink size
  add sp, sp, #\size
  .cfi_adjust_cfa_offset -\size
.endm

.macro each_pair action
  \action x0, x1, 0
  \action x2, x3, 16
  \action x4, x5, 32
  \action x6, x7, 48
  \action x8, x9, 64
  \action x10, x11, 80
  \action x12, x13, 96
  \action x14, x15, 112
  \action x17, x18, 128
  \action x29, x30, 144
.endm

// Leaves a SavedRegisters at the stack pointer.
.macro save_all
  grow FULL_FRAME
  each_pair save
  mrs x9, nzcv
  str x9, [sp, #160]
.endm

.macro restore_all
  ldr x9, [sp, #160]
  msr nzcv, x9
  each_pair restore
  shrink FULL_FRAME
.endm

// The fast paths set no flag.
.macro save_scratch
  grow SCRATCH_FRAME
  save x0, x1, 0
  save x2, x3, 16
  save x4, x30, 32
.endm

.macro restore_scratch
  restore x0, x1, 0
  restore x2, x3, 16
  restore x4, x30, 32
  shrink SCRATCH_FRAME
.endm

// Leaves this thread's ring in x1, as ring_finder.cpp would. Jumps if it cannot, or if the fast
// path may not be used.
.macro find_ring otherwise
  adrp x0, weft_wiped_page
  adrp x1, weft_state
  ldrb w1, [x1]
  ldp x2, x3, [x0]
  mrs x4, tpidr_el0
  cbnz w1, \otherwise
  cbz x3, \otherwise
  eor x4, x4, x2
  ldr x2, hash_factor
  mul x2, x2, x4
  lsr x2, x2, #53
  add x0, x0, #HINTS
  ldr x0, [x0, x2, lsl #3]
8:
  cbz x0, \otherwise
  and x1, x0, #0x3fff
  lsr x0, x0, #16
  ldr x1, [x3, x1, lsl #3]
  cbz x1, 8b
  ldr x2, [x1, #OWNER]
  eor x2, x2, x4
  cbnz x2, 8b
.endm

// Leaves the position in x2. A signal makes the store fail.
.macro reserve size
  add x0, x1, #HEAD
9:
  ldxr x2, [x0]
  add x3, x2, \size
  stxr w30, x3, [x0]
  cbnz w30, 9b
.endm

// Jumps unless the slots up to x3 are below the limit. Leaves the mask in x4, and the slots in x1.
.macro check_limit otherwise
  ldp x0, x4, [x1, #LIMIT]
  sub x3, x3, #SLOT_SIZE
  sub x0, x3, x0
  tbz x0, #63, \otherwise
  add x1, x1, #SLOTS
.endm

// Fills the slot at position x2, with the id and \word, and the stamp last.
.macro finish word
  mrs x0, cntvct_el0
  and x4, x2, x4
  add x1, x1, x4
  stp w16, \word, [x1], #8
  lsl x2, x2, #32
  add x0, x2, x0, lsl #1
  orr x0, x0, #STAMP_BIT
  stlr x0, [x1]
.endm

.macro unless_switched_off done
  adrp x0, weft_state
  ldrb w0, [x0, #SWITCHED_OFF]
  cbnz w0, \done
  mov x2, #0  // no position is zero
.endm

.macro unless_tagging otherwise
  adrp x9, weft_state
  ldr w9, [x9, #EXTENSIONS]
  tbz w9, #2, \otherwise
.endm

  .text
  .p2align 3
hash_factor:
  .quad 0x9e3779b97f4a7c15

// A thread between the labels _logs and _logged can be sent to the latter, and so drops its event.
function weft_event
  save_scratch
label weft_event_logs
  find_ring 2f
  reserve #SLOT_SIZE
  check_limit 3f
  add x3, sp, #SCRATCH_FRAME + STUB_FRAME - 8
  finish w3
  .cfi_remember_state
label weft_event_logged
1:
  restore_scratch
  ret

  .cfi_restore_state
2:
  unless_switched_off 1b
3:
  add x1, sp, #SCRATCH_FRAME + STUB_FRAME - 8
  adr x3, weft_slow_event
  bl slow_path
  b 1b
end weft_event

// The values are just above the frame.
function weft_values
  save_scratch
  save x5, x6, 48
label weft_values_logs
  and w0, w16, #POINTEE_COUNT
  cbnz w0, 4f
  find_ring 4f
  ubfiz x5, x16, #4, #5  // the count of pairs, in bytes
  add x6, x5, #SLOT_SIZE
  reserve x6
  check_limit 5f
  mov w6, #0
  cbz x5, 2f
1:
  add x0, sp, x5
  ldp x0, x30, [x0, #SCRATCH_FRAME - SLOT_SIZE]
  add x3, x2, x5
  and x3, x3, x4
  add x3, x1, x3
  extr x6, x6, x30, #63  // gathers the top bits
  lsl x30, x30, #1
  stp x0, x30, [x3]
  sub x5, x5, #SLOT_SIZE
  cbnz x5, 1b
2:
  finish w6
  .cfi_remember_state
label weft_values_logged
3:
  restore x5, x6, 48
  restore_scratch
  ret

  .cfi_restore_state
4:
  unless_switched_off 3b
5:
  add x1, sp, #SCRATCH_FRAME
  adr x3, weft_slow_values
  bl slow_path
  b 3b
end weft_values

// Calls x3 with the id, x1 and the reserved position, which is in x2. Memory tags go unchecked
// meanwhile, as weft may read through a pointer that the program itself would not follow.
function slow_path
  save_all
  unless_tagging 1f
  mrs x9, TCO
  str x9, [sp, #168]
  .inst 0xd503419f  // msr tco, #1
1:
  mov w0, w16
  blr x3
  unless_tagging 2f
  ldr x9, [sp, #168]
  msr TCO, x9
2:
  restore_all
  ret
end slow_path

function weft_hook
  save_all
  mov w0, w16
  mov x1, sp
  bl weft_run_hook
  and w16, w0, #0xff
  restore_all
  cbnz w16, 1f
  ret

  // The hook has answered for the function, so return to that one's caller.
1:
  ldp x16, x30, [sp], #STUB_FRAME
  .cfi_def_cfa_offset 0
  hint #7  // xpaclri, as the function may have signed the address already
  ret
end weft_hook

  .arch_extension sve

// The frame holds 32 vectors, and above them 17 predicates.
.macro each_vector action
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \action z\n, [sp, #\n, mul vl]
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \action p\n, [x11, #\n, mul vl]
  .endr
.endm

// A system call keeps only 128 bits of each vector, clears the predicates and ends streaming mode.
// The program expects no such thing where weft makes one. x9 says whether there is anything to
// keep, and x10 whether the thread is streaming.
function weft_system_call
  grow 16
  save x29, x30, 0
  mov x29, sp
  .cfi_def_cfa_register x29
  mov w8, w5
  mov x5, #0
  adrp x9, weft_state
  ldr w9, [x9, #EXTENSIONS]
  mov x10, #0
  tbz w9, #1, 1f
  mrs x10, SVCR
  and x10, x10, #1
1:
  and x9, x9, #1
  orr x9, x9, x10
  cbz x9, 2f
  addvl sp, sp, #-3
  mov x11, sp
  addvl sp, sp, #-32
  each_vector str
  mrs x12, fpsr
  cbnz x10, 2f
  rdffr p0.b
  str p0, [x11, #16, mul vl]
2:
  // /proc shows no x29 for a thread that waits here, so its frame is found from the stack pointer.
  str x29, [sp, #-16]!
  .cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 16  // the CFA is *sp + 16
  svc #0
label weft_after_system_call
  add sp, sp, #16
  .cfi_def_cfa x29, 16
  cbz x9, 5f
  cbnz x10, 3f
  ldr p0, [x11, #16, mul vl]
  wrffr p0.b
  b 4f
3:
  .inst 0xd503437f  // smstart sm
  msr fpsr, x12
4:
  each_vector ldr
5:
  mov sp, x29
  .cfi_def_cfa_register sp
  restore x29, x30, 0
  shrink 16
  ret
end weft_system_call

// The compiler calls this to clear a large object.
function memset
  cbz x2, 2f
1:
  sub x2, x2, #1
  strb w1, [x0, x2]
  cbnz x2, 1b
2:
  ret
end memset

// For the recorder to time: x0 calls of an empty function, traced if w1 is not zero.
function weft_rehearse
  grow 16
  save x29, x30, 0
1:
  cbz w1, 2f
  bl traced_function
  b 3f
2:
  bl empty_function
3:
  sub x0, x0, #1
  cbnz x0, 1b
  restore x29, x30, 0
  shrink 16
empty_function:
  ret
end weft_rehearse

function traced_function
  .irp site, 4, 5
    b 1f
    .p2align 5
1:
    grow STUB_FRAME
    save x16, x30, 0
    mov w16, #\site
    adr x30, weft_event
    blr x30
    restore x16, x30, 0
    shrink STUB_FRAME
  .endr
  ret
end traced_function

  .section .note.GNU-stack, "", %progbits
