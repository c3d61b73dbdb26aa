// The calling thread's last message.
#pragma once

enum { MESSAGE_CAPACITY = 2048 };
extern _Thread_local char error_message[MESSAGE_CAPACITY];
