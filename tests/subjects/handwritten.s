# Functions with no padding between them, each in a shape that the planner has a rule for.
# Those that can be traced take a number and return one.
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

.text
# Its cold part is too far off to hop back here.
function has_tiny_cold_part
  test %rdi, %rdi
  jz has_tiny_cold_part.cold
  lea 1(%rdi), %rax
  lea 1(%rax), %rax
  ret
end has_tiny_cold_part

function increment
  lea 1(%rdi), %rax
  ret
end increment

function marked
  endbr64
  lea 2(%rdi), %rax
  ret
end marked

function call_at_once
  save %rbx
  call increment
  add $1, %rax
  restore %rbx
  ret
end call_at_once

function indirect_call_at_once
  save %rbx
  call *increment_pointer(%rip)
  add $1, %rax
  restore %rbx
  ret
end indirect_call_at_once

function needs_hop
  save %rbx
  mov %rdi, %rbx
  lea 1(%rbx), %rdi
  lea 1(%rdi), %rdi
  lea 1(%rdi), %rdi
  call increment
  restore %rbx
  ret
end needs_hop

function borrows_island
  save %rbx
  call increment
  restore %rbx
  ret
end borrows_island

function lends_island
  save %rbx
  mov %rdi, %rbx
  lea 1(%rbx), %rdi
  lea 1(%rdi), %rdi
  call increment
  add %rbx, %rax
  restore %rbx
  ret
end lends_island

function loops_to_first_call
  save %rbx
  mov %rdi, %rbx
1:call increment
  lea 1(%rax), %rdi
  lea 1(%rdi), %rdi
  dec %rbx
  jg 1b
  restore %rbx
  ret
end loops_to_first_call

# No stretch between its calls holds both a jump and an island.
function hops_under_call
  save %rbx
  {disp32} lea 1(%rdi), %rdi
  call increment
  {disp32} lea 1(%rax), %rdi
  call increment
  restore %rbx
  ret
end hops_under_call

function loop_to_entry
  dec %rdi
  jg loop_to_entry
  mov %rdi, %rax
  ret
end loop_to_entry

function self_tail_call
  save %rbx
  mov %rdi, %rax
  dec %rdi
  restore %rbx
  jg self_tail_call
  ret
end self_tail_call

function tail_if_odd
  test $1, %dil
  jnz increment
  mov %rdi, %rax
  ret
end tail_if_odd

function keeps_flags_and_red_zone
  mov %rdi, -128(%rsp)
  cmp $5, %rdi
  jmp reads_flags_and_red_zone
end keeps_flags_and_red_zone

function reads_flags_and_red_zone
  mov -128(%rsp), %rax
  adc $0, %rax
  ret
end reads_flags_and_red_zone

function skips_lock
  mov %rdi, -8(%rsp)
  test %rdi, %rdi
  jnz 1f
  lock
1:incq -8(%rsp)
  mov -8(%rsp), %rax
  ret
end skips_lock

function joins_other
  lea 100(%rdi), %rax
  jmp .Ljoined
end joins_other

function is_joined
  lea 1(%rdi), %rax
  add $1, %rax
.Ljoined:
  add $1, %rax
  ret
end is_joined

function asks_pid
  mov $39, %eax
  syscall
  ret
end asks_pid

function asks_by_copy
  mov $39, %edx
  jmp 2f
1:mov $110, %eax
  syscall
  ret
2:mov %edx, %eax
  syscall
  jmp 1b
end asks_by_copy

function only_returns
  ret
end only_returns
  .fill 7, 1, 0x90

# The rest are refused.

function one_byte
  ret
end one_byte

function runs_on
  lea 1(%rdi), %rdi
  lea 1(%rdi), %rdi
end runs_on

function jumps_with_frame
  save %rbx
  lea 1(%rdi), %rdi
  jmp increment
end jumps_with_frame

function computes_jump
  lea 1f(%rip), %rax
  lea (%rax,%rdi,4), %rax
  jmp *%rax
1:add $1, %rdi
  mov %rdi, %rax
  ret
end computes_jump

function may_tail_call
  lea 1f(%rip), %rax
  mov %rax, (%rsi)
  jmp *(%rdi)
1:lea 1(%rdi), %rax
  ret
end may_tail_call

function retpoline
  call 2f
1:pause
  lfence
  jmp 1b
2:mov %rax, (%rsp)
  ret
end retpoline

function returns_elsewhere
  lea 1(%rdi), %rax
  save %rsi
  ret
end returns_elsewhere

function holds_data
  mov 1f(%rip), %eax
  ret
1:.long 0xc3c3c3c3, 0xc3c3c3c3
end holds_data

function jumps_into_instruction
  jmp 1f + 1
1:mov $0xc3c3c3c3, %eax
  ret
end jumps_into_instruction

function holds_garbage
  lea 1(%rdi), %rax
  ret
  .byte 0x06
end holds_garbage

function reads_gs
  mov %gs:(%rdi), %rax
  nop
  ret
end reads_gs

function outermost
  .cfi_undefined %rip
  xor %ebp, %ebp
  mov %rsp, %rdi
  hlt
end outermost

function signal_return
  .cfi_signal_frame
  mov $15, %eax
  syscall
end signal_return

  .type undescribed, @function
undescribed:
  lea 1(%rdi), %rax
  ret
  .size undescribed, . - undescribed

# Each is a byte short of a jump, and only the first has a gap after its section.
.section before_gap, "ax", @progbits
.balign 16
function ends_before_gap
  lea 2(%rdi), %eax
  ret
end ends_before_gap

.section before_no_gap, "ax", @progbits
.balign 16
  .type has_tiny_cold_part.cold, @function
has_tiny_cold_part.cold:
  .cfi_startproc
  xor %eax, %eax
  ret
end has_tiny_cold_part.cold

function ends_before_section
  lea 2(%rdi), %eax
  ret
end ends_before_section

.section zeros, "ax", @progbits
  .fill 8, 1, 0

.data
increment_pointer:
  .quad increment
.section .note.GNU-stack, "", @progbits
