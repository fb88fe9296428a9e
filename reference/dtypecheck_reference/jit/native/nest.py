"""One loop nest serves every shape. It calls an element kernel at each index, in row-major order.

The loops are data, which follow the element kernel's own words, outermost first. Each holds its extent, which
is at least 1, and the position of the next loop. Then come pairs of a word's position and what a step adds
to that word.
"""

from __future__ import annotations

from .engine import ENTRY

# It runs the loop at `%start`, and calls itself for the next one unless that is at `%stop`.
TEXT = f"""
define internal void @move(ptr %words, i64 %first, i64 %end, i64 %times) nounwind alwaysinline {{
entry:
  br label %test
test:
  %pair = phi i64 [%first, %entry], [%pair.next, %body]
  %more = icmp slt i64 %pair, %end
  br i1 %more, label %body, label %done
body:
  %position.at = getelementptr i64, ptr %words, i64 %pair
  %position = load i64, ptr %position.at
  %stride.at = getelementptr i64, ptr %position.at, i64 1
  %stride = load i64, ptr %stride.at
  %word.at = getelementptr i64, ptr %words, i64 %position
  %word = load i64, ptr %word.at
  %distance = mul i64 %stride, %times
  %moved = add i64 %word, %distance
  store i64 %moved, ptr %word.at
  %pair.next = add i64 %pair, 2
  br label %test
done:
  ret void
}}

define i32 {ENTRY}ptr %words, i64 %start, i64 %stop) nounwind {{
entry:
  %element = load ptr, ptr %words
  %extent.at = getelementptr i64, ptr %words, i64 %start
  %extent = load i64, ptr %extent.at
  %next.at = getelementptr i64, ptr %extent.at, i64 1
  %next = load i64, ptr %next.at
  %pairs = add i64 %start, 2
  %is.innermost = icmp eq i64 %next, %stop
  br label %step
step:
  %index = phi i64 [0, %entry], [%index.next, %stepped]
  %failed = phi i32 [0, %entry], [%failed.now, %stepped]
  br i1 %is.innermost, label %innermost, label %outer
innermost:
  %of.element = call i32 %element(ptr %words, i64 0, i64 0)
  br label %stepped
outer:
  %of.loop = call i32 {ENTRY}ptr %words, i64 %next, i64 %stop)
  br label %stepped
stepped:
  %status = phi i32 [%of.element, %innermost], [%of.loop, %outer]
  %failed.now = or i32 %failed, %status
  call void @move(ptr %words, i64 %pairs, i64 %next, i64 1)
  %index.next = add i64 %index, 1
  %more = icmp slt i64 %index.next, %extent
  br i1 %more, label %step, label %done
done:
  %back = sub i64 0, %extent
  call void @move(ptr %words, i64 %pairs, i64 %next, i64 %back)
  ret i32 %failed.now
}}
"""
