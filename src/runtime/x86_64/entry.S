// Where stubs call the runtime; site_abi.h has the convention. Above the return address lie the
// site's id, the red zone, and then the program's stack.

#define OWNER 0
#define HEAD 8
#define LIMIT 16
#define MASK 24
#define SLOTS 4096
#define SLOT_SIZE 16
#define RED_ZONE 128
#define STAMP_BIT 1
#define PAIR_COUNT 0x1f
#define POINTEE_COUNT 0x3e0

.macro save register
  push \register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro restore register
  pop \register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
.endm

// Leaves a SavedRegisters at -88(%rbp), the id at 16(%rbp), and the stack ready for C++.
.macro save_all
  save %rbp
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .set offset, -16
  pushf
  push %rax  // keeps the stack's size even
  .irp register, %rax, %rdx, %rcx, %rsi, %rdi, %r8, %r9, %r10, %r11
    push \register
    .set offset, offset - 8
    .cfi_rel_offset \register, offset
  .endr
  and $-16, %rsp
  cld
.endm

.macro restore_all
  lea -88(%rbp), %rsp
  .irp register, %r11, %r10, %r9, %r8, %rdi, %rsi, %rcx, %rdx, %rax
    pop \register
    .cfi_restore \register
  .endr
  lea 8(%rsp), %rsp
  popf
  pop %rbp
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
.endm

.macro function name
  .globl \name
  .hidden \name
  .type \name, @function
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

.macro save_scratch
  save %rax
  save %rdx
  save %rcx
  lahf  // with seto, several times as fast as pushf and popf
  seto %al
  push %rax
  .cfi_adjust_cfa_offset 8
.endm

// Jumps unless the fast path may be used, and %gs points at this thread's own ring.
.macro check_ring otherwise
  cmpb $0, weft_state(%rip)
  jne \otherwise
  mov %fs:0, %rax
  xor weft_process_cookie(%rip), %rax
  cmp %gs:OWNER, %rax
  jne \otherwise
.endm

// Turns the position in %rcx into its slot's offset, and leaves the slot's stamp in %rdx.
.macro make_stamp
  rdtsc
  add %ecx, %edx
  and %gs:MASK, %ecx
  // The recorder has read that line, and a store that waited for it would hold up all the others.
  prefetchw %gs:SLOTS+768(%rcx)
  or $STAMP_BIT, %eax
  shl $32, %rdx
  or %rax, %rdx
.endm

.macro restore_scratch
  pop %rax
  .cfi_adjust_cfa_offset -8
  add $0x7f, %al  // sets the overflow flag if seto did
  sahf
  restore %rcx
  restore %rdx
  restore %rax
.endm

  .text

// A thread between the labels _logs and _logged can be sent to the latter, and so drops its event.
function weft_event
  save_scratch
label weft_event_logs
  check_ring 2f
  mov $SLOT_SIZE, %ecx
  xadd %rcx, %gs:HEAD
  cmp %gs:LIMIT, %rcx
  jae 3f
  make_stamp
  mov 40(%rsp), %eax
  mov %eax, %gs:SLOTS(%rcx)
  lea 48+RED_ZONE(%rsp), %eax
  mov %eax, %gs:SLOTS+4(%rcx)
  mov %rdx, %gs:SLOTS+8(%rcx)
  .cfi_remember_state
label weft_event_logged
1:
  restore_scratch
  ret

  .cfi_restore_state
2:
  cmpb $0, weft_state+1(%rip)  // switched off
  jne 1b
  xor %ecx, %ecx  // no position is zero
3:
  call slow_event
  jmp 1b
end weft_event

// With the reserved position in %rcx.
function slow_event
  save_all
  mov %rcx, %rdx
  mov 56(%rbp), %edi
  lea 64+RED_ZONE(%rbp), %esi
  call weft_slow_event
  restore_all
  ret
end slow_event

// The id is at 56(%rsp) once the registers are saved, and the values are above it.
function weft_values
  save_scratch
  save %rsi
  save %rdi
label weft_values_logs
  check_ring 4f
  mov 56(%rsp), %esi
  test $POINTEE_COUNT, %esi
  jnz 4f
  and $PAIR_COUNT, %esi
  shl $4, %esi
  lea SLOT_SIZE(%rsi), %ecx
  xadd %rcx, %gs:HEAD
  lea (%rcx,%rsi), %rax  // its last slot
  cmp %gs:LIMIT, %rax
  jae 5f
  xor %edi, %edi
  test %esi, %esi
  jz 2f
1:
  and %gs:MASK, %eax
  mov 48(%rsp,%rsi), %rdx
  mov %rdx, %gs:SLOTS(%rax)
  mov 56(%rsp,%rsi), %rdx
  add %rdx, %rdx
  adc %edi, %edi  // gathers the top bits
  mov %rdx, %gs:SLOTS+8(%rax)
  sub $SLOT_SIZE, %eax
  sub $SLOT_SIZE, %esi
  jnz 1b
2:
  make_stamp
  mov 56(%rsp), %eax
  mov %eax, %gs:SLOTS(%rcx)
  mov %edi, %gs:SLOTS+4(%rcx)
  mov %rdx, %gs:SLOTS+8(%rcx)
  .cfi_remember_state
label weft_values_logged
3:
  restore %rdi
  restore %rsi
  restore_scratch
  ret

  .cfi_restore_state
4:
  cmpb $0, weft_state+1(%rip)  // switched off
  jne 3b
  xor %ecx, %ecx
5:
  call slow_values
  jmp 3b
end weft_values

// With the reserved position in %rcx.
function slow_values
  save_all
  mov %rcx, %rdx
  mov 72(%rbp), %edi
  lea 80(%rbp), %rsi
  call weft_slow_values
  restore_all
  ret
end slow_values

function weft_hook
  save_all
  mov 16(%rbp), %edi
  lea -88(%rbp), %rsi
  call weft_run_hook
  test %al, %al
  jnz 1f
  .cfi_remember_state
  restore_all
  ret

  // The hook has answered for the function, so return to that one's caller.
  .cfi_restore_state
1:
  restore_all
  lea 16+RED_ZONE(%rsp), %rsp
  ret
end weft_hook

function weft_system_call
  mov %r9d, %eax
  mov %rcx, %r10
  xor %r9d, %r9d
  syscall
label weft_after_system_call
  ret
end weft_system_call

// For the recorder to time: %rdi calls of an empty function, traced if %esi is not zero.
function weft_rehearse
1:
  test %esi, %esi
  jz 2f
  call traced_function
  jmp 3f
2:
  call empty_function
3:
  dec %rdi
  jnz 1b
empty_function:
  ret
end weft_rehearse

function traced_function
  .irp site, 4, 5
    jmp 1f
    .p2align 5
1:
    lea -RED_ZONE(%rsp), %rsp
    push $\site
    .cfi_adjust_cfa_offset RED_ZONE+8
    call weft_event
    lea RED_ZONE+8(%rsp), %rsp
    .cfi_adjust_cfa_offset -(RED_ZONE+8)
  .endr
  ret
end traced_function

  .section .note.GNU-stack, "", @progbits
