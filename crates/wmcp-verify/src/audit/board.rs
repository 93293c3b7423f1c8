//! Work that needs nothing but one tool and a page, so that a second runner can do it while the first goes on.

use std::cell::RefCell;
use std::collections::VecDeque;

use tokio::sync::Notify;
use wmcp_judge::observer::Noise;

use super::auditor::Task;
use super::exercise;
use super::options::AuditTarget;
use super::plan::effects::Planner;
use super::probing::Probing;
use super::runner::Runner;
use super::subject::Subject;
use crate::error::VerifyError;

pub(super) struct Job {
    pub task: Task,
    pub subject: Subject,
    pub noise: Noise,
    pub progress: Progress,
}

pub(super) enum Progress {
    Probes(Box<Probing>),
    Effects(Box<Planner>),
}

#[derive(Default)]
pub(super) struct Board {
    jobs: RefCell<Jobs>,
    changed: Notify,
}

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<Job>,
    under_way: Vec<Task>,
    /// Done, or left at a pause or an interruption.
    returned: Vec<Job>,
}

/// A job under way. However that ends, the board gets it back with all that it has measured.
struct Loan<'a> {
    board: &'a Board,
    job: Option<Job>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if let Some(job) = self.job.take() {
            let mut jobs = self.board.jobs.borrow_mut();
            jobs.under_way.retain(|task| *task != job.task);
            jobs.returned.push(job);
            self.board.changed.notify_waiters();
        }
    }
}

impl Board {
    pub fn post(&self, job: Job) {
        self.jobs.borrow_mut().waiting.push_back(job);
        self.changed.notify_waiters();
    }

    pub fn has(&self, task: Task) -> bool {
        let Jobs { waiting, under_way, returned } = &*self.jobs.borrow();
        under_way.contains(&task) || waiting.iter().chain(returned).any(|job| job.task == task)
    }

    pub fn is_under_way(&self, task: Task) -> bool {
        self.jobs.borrow().under_way.contains(&task)
    }

    pub fn returned_weight(&self) -> usize {
        self.jobs.borrow().returned.iter().map(|job| job.task.weight()).sum()
    }

    /// The job, unless it is under way.
    pub fn take_back(&self, task: Task) -> Option<Job> {
        let Jobs { waiting, returned, .. } = &mut *self.jobs.borrow_mut();
        let is_it = |job: &Job| job.task == task;
        match returned.iter().position(is_it) {
            Some(position) => Some(returned.remove(position)),
            None => waiting.remove(waiting.iter().position(is_it)?),
        }
    }

    /// Does jobs on `runner` for as long as `goes_on` says so.
    pub async fn work(
        &self,
        runner: &mut Runner<'_>,
        target: &AuditTarget,
        goes_on: impl Fn() -> bool,
    ) -> Result<(), VerifyError> {
        while goes_on() {
            let mut loan = self.lend();
            let Some(Job { subject, noise, progress, .. }) = &mut loan.job else {
                self.changed.notified().await;
                continue;
            };
            runner.heed(noise);
            match progress {
                Progress::Probes(probing) => probing.advance(runner, subject, target, &|_| {}).await?,
                Progress::Effects(planner) => exercise::advance(runner, subject, planner).await?,
            };
        }
        Ok(())
    }

    fn lend(&self) -> Loan<'_> {
        let mut jobs = self.jobs.borrow_mut();
        let job = jobs.waiting.pop_front();
        jobs.under_way.extend(job.as_ref().map(|job| job.task));
        Loan { board: self, job }
    }
}
