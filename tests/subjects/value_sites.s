# Places for value sites. Each has a local label, NAME_site, which the tests look up.
.macro function name
  .globl \name
  .protected \name
  .type \name, @function
\name:
  .cfi_startproc
.endm
.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm
.macro wide_site name
\name\()_site:
  .byte 0x0f, 0x1f, 0x44, 0x00, 0x00
.endm
.macro narrow_site name
\name\()_site:
  nop
.endm

.data
table:
  .quad 0x8877665544332211, -2, 3, 4
.bss
state:
  .zero 8 * 48

.text
# Takes the flags. Gives each register and each word of the red zone a value of its own, and returns
# the address of a copy of them all from after the site.
function loaded
  .irp register, rbx, rbp, r12, r13, r14, r15
  push %\register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
  .endr
  pushf
  .cfi_adjust_cfa_offset 8
  or %rdi, (%rsp)
  popf
  .cfi_adjust_cfa_offset -8
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movq $1000 + \n, -8 - 8 * \n(%rsp)
  movabs $0xf000000000000100 + \n, %rax
  movq %rax, %xmm\n
  .endr
  .set n, 0
  .irp register, rax, rdx, rcx, rbx, rsi, rdi, rbp, none, r8, r9, r10, r11, r12, r13, r14, r15
  .ifnc \register, none
  movabs $0x8000000000004200 + n, %\register
  .endif
  .set n, n + 1
  .endr
  lea table(%rip), %r12
  mov $2, %r13d
  wide_site loaded
  .set n, 0
  .irp register, rax, rdx, rcx, rbx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
  mov %\register, state + 8 * n(%rip)
  .set n, n + 1
  .endr
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movq %xmm\n, state + 128 + 8 * \n(%rip)
  mov -8 - 8 * \n(%rsp), %rax
  mov %rax, state + 256 + 8 * \n(%rip)
  .endr
  pushf
  .cfi_adjust_cfa_offset 8
  popq state + 120(%rip)
  .cfi_adjust_cfa_offset -8
  cld
  .irp register, r15, r14, r13, r12, rbp, rbx
  pop %\register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
  .endr
  lea state(%rip), %rax
  ret
end loaded

# The rest return their argument.
function plain
  mov %rdi, %rax
  wide_site plain
  ret
end plain

function at_entry
  narrow_site at_entry
  lea (%rdi), %rax
  nopl (%rax)
  ret
end at_entry

# Passes its site that many times.
function looping
  mov %rdi, %rax
1:
  narrow_site looping
  dec %rdi
  jnz 1b
  ret
end looping

function between_calls
  push %rbx
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %rbx, 0
  call identity
  narrow_site between_calls
  call identity
  lea (%rax), %rax
  pop %rbx
  .cfi_adjust_cfa_offset -8
  .cfi_restore %rbx
  ret
end between_calls

function identity
  mov %rdi, %rax
  xchg %ax, %ax
  ret
end identity

function odd_return
  lea 1f(%rip), %rax
  push %rax
  .cfi_adjust_cfa_offset 8
  wide_site odd_return
  ret
  .cfi_adjust_cfa_offset -8
1:
  mov %rdi, %rax
  ret
end odd_return

function undecodable
  mov %rdi, %rax
  wide_site undecodable
  narrow_site undecodable_narrow
  ret
  .byte 0x06, 0x07
end undecodable

# Never called.
function unknown_jump
  push %rbx
  .cfi_adjust_cfa_offset 8
  lea 1f(%rip), %rax
  add %rdi, %rax
  jmp *%rax
1:
  narrow_site unknown_jump
  nop
  nop
  nop
  nop
  wide_site unknown_jump_wide
  pop %rbx
  .cfi_adjust_cfa_offset -8
  ret
end unknown_jump

  .globl no_tables
  .type no_tables, @function
no_tables:
  mov %rdi, %rax
  wide_site no_tables
  narrow_site no_tables_narrow
  ret
  .size no_tables, . - no_tables

.section .note.GNU-stack, "", @progbits
