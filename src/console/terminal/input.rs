//! Keys and signals, read on threads that shutdown never waits for.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEvent, KeyEventKind, MouseButton, MouseEventKind};
use ratatui::layout::Position;

use crate::engine::Signals;

pub enum Wake {
    /// An input with its time of arrival, which distinguishes typing from a paste however busy the screen is.
    Input(Input, Instant),
    /// The window was resized, or work in the background has finished.
    Redraw,
    Signal,
}

#[derive(Clone, Debug)]
pub enum Input {
    Key(KeyEvent),
    Paste(String),
    /// Lines down, or up if negative.
    Wheel(isize),
    Click(Position),
}

pub struct Listener {
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

fn wake_for(event: Event) -> Option<Wake> {
    let input = match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => Input::Key(key),
        Event::Paste(text) => Input::Paste(text),
        Event::Mouse(mouse) => match mouse.kind {
            MouseEventKind::ScrollUp => Input::Wheel(-3),
            MouseEventKind::ScrollDown => Input::Wheel(3),
            MouseEventKind::Down(MouseButton::Left) => Input::Click(Position::new(mouse.column, mouse.row)),
            _ => return None,
        },
        Event::Resize(..) => return Some(Wake::Redraw),
        _ => return None,
    };
    Some(Wake::Input(input, Instant::now()))
}

impl Listener {
    pub fn start(sender: Sender<Wake>) -> Self {
        let stopped = Arc::new(AtomicBool::new(false));
        let stop = stopped.clone();
        let thread = thread::spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                if event::poll(Duration::from_millis(100))?
                    && let Some(wake) = wake_for(event::read()?)
                {
                    sender.send(wake).map_err(|_| io::ErrorKind::BrokenPipe)?;
                }
            }
            Ok(())
        });
        Self { stopped, thread: Some(thread) }
    }

    /// Waits until it reads no more. Not for shutdown: crossterm never returns from reading a closed terminal.
    pub fn finish(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}

/// Throws away what was typed before the screen was there to be read.
pub fn discard_pending() {
    #[cfg(unix)]
    let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
}

pub fn catch_signals(sender: Sender<Wake>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = runtime.block_on(async { Signals::listen() })?;
    thread::spawn(move || {
        runtime.block_on(signals.next());
        sender.send(Wake::Signal).is_ok()
    });
    Ok(())
}
