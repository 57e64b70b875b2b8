"""Every write: recording steps, merging chats, rating and erasing."""
