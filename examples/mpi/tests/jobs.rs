//! Runs the program under Open MPI's `mpirun`, beside the one-launch solver of the example `cg`.

#[path = "../../cg/kernel.rs"]
mod one_launch;
#[allow(dead_code)]
#[path = "../../common/sparse.rs"]
mod sparse;

use gpu_fuse::{Device, Vector};
use sparse::Csr;
use std::process::Command;
use tempfile::NamedTempFile;

const PROGRAM: &str = env!("CARGO_BIN_EXE_cg_mpi");

/// Runs a rank for each string of `NAME=value` settings. Gives the job's output, which is an `Err` if it failed.
fn job(ranks: &[&str], argument: &str) -> Result<String, String> {
    let mut command = Command::new("mpirun");
    // The ranks talk through shared memory alone, and may outnumber the cores.
    command.args("--timeout 120 --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader".split(' '));
    for (rank, settings) in ranks.iter().enumerate() {
        command.args((rank > 0).then_some(":")).args(["-n", "1", "env", "GPU_FUSE_THREADS=1"]);
        command.args(settings.split_whitespace()).args([PROGRAM, argument]);
    }
    let output = command.output().expect("this needs `mpirun`, as from Debian's openmpi-bin");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // `mpirun` passes on the program's 1. Any other failure, such as its time running out, is the test's.
    match output.status.code() {
        Some(0) => Ok(text),
        Some(1) => Err(text),
        _ => panic!("{}:\n{text}", output.status),
    }
}

/// Checks that each number of ranks solves the system in the iterations of one process, within 2%.
fn solves(a: &Csr, argument: &str, jobs: &[usize]) -> Vec<String> {
    let (cpu, n) = (Device::cpu(), a.rows());
    let (offsets, columns, values) = a.to_device(&cpu).unwrap();
    let [diagonal, b] = [a.diagonal(), a.times(&vec![1.0; n])].map(|x| Vector::from_slice(&cpu, &x).unwrap());
    let (_, expected, _) = one_launch::solve(&offsets, &columns, &values, &diagonal, &b, 1e-8, 100 + 10 * n).unwrap();

    let run = |&ranks| {
        let output = job(&vec![""; ranks], argument).unwrap();
        let number_after =
            |text| output.split_once(text).unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap();
        assert!((number_after(" unknowns: ") / expected as f64 - 1.0).abs() <= 0.02, "one takes {expected}:\n{output}");
        assert!(number_after("max |x - 1| = ") < 1e-5, "{output}");
        output
    };
    jobs.iter().map(run).collect()
}

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("%%MatrixMarket matrix coordinate real general\n{text}")).unwrap();
    file
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

#[test]
fn one_two_and_four_ranks_solve_a_poisson_problem() {
    let outputs = solves(&Csr::poisson(30), "30", &[1, 2, 4]);
    // A rank needs one line of the grid from each neighbour.
    for part in ["rank 0 has 225 rows and a halo of 30,", "rank 2 has 225 rows and a halo of 60,"] {
        assert!(outputs[2].contains(part), "{}", outputs[2]);
    }
}

#[test]
fn one_two_and_four_ranks_solve_a_file_whose_rows_reach_every_rank() {
    let (n, mut entries) = (301, Vec::new());
    for i in 0..n {
        entries.push((i, i, f64::from(i % 7) / 100.0));
        for (j, weight) in [((i + 1) % n, 1.0 + f64::from(i % 13)), (i * i % n, 0.125)] {
            entries.extend([(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)]);
        }
    }
    let lines = String::from_iter(entries.iter().map(|(i, j, value)| format!("{} {} {value}\n", i + 1, j + 1)));
    let file = file(&format!("{n} {n} {}\n{lines}", entries.len()));
    solves(&Csr::new(n as usize, entries), path(&file), &[1, 2, 4]);
}

#[test]
fn a_rank_may_have_no_rows() {
    assert!(solves(&Csr::poisson(1), "1", &[3])[0].contains("rank 1 has 0 rows and a halo of 0"));
}

#[test]
fn bad_input_is_reported_once() {
    let damaged = file("2 2 2\n1 1 1\n2 2 1,5");
    let singular = file("2 2 4\n1 1 1\n2 2 1\n2 1 -1\n1 2 -1");
    let indefinite = file("6 6 8\n1 1 1\n2 2 1\n1 2 -2\n2 1 -2\n3 3 1\n4 4 .5\n5 5 .25\n6 6 .25");
    for (argument, expected) in [
        ("0", "error on rank 0: bad argument `0`"),
        (path(&damaged), "line 4: `1,5` is not a finite number"),
        (path(&singular), "the matrix is singular"),
        (path(&indefinite), "no convergence"),
    ] {
        let output = job(&["", ""], argument).unwrap_err();
        assert!(output.contains(expected) && output.matches("error on rank").count() == 1, "{output}");
    }
}

#[test]
fn a_rank_that_cannot_start_ends_the_job() {
    let output = job(&["", "", "GPU_FUSE_DEVICE=abacus", ""], "30").unwrap_err();
    assert!(output.contains("error on rank 2: GPU_FUSE_DEVICE is `abacus`"), "{output}");
}

#[test]
#[ignore = "needs the simulated driver"]
fn the_ranks_take_the_gpus_in_turn() {
    let (two, cpu) = ("CUDASIM_DEVICES=2", "GPU_FUSE_DEVICE=cpu");
    let output = job(&[two, two, two, cpu], "10").unwrap();
    for (rank, device) in ["cuda:0", "cuda:1", "cuda:0", "cpu"].iter().enumerate() {
        let is_its_line = |line: &&str| line.starts_with(&format!("rank {rank} "));
        assert!(output.lines().find(is_its_line).unwrap().contains(device), "{output}");
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_gpu_that_fails_in_mid_solve_ends_the_job() {
    let output = job(&["", "CUDASIM_FAIL=cuLaunchKernel:20:719", ""], "30").unwrap_err();
    assert!(output.contains("error on rank 1: cuLaunchKernel") && !output.contains("iterations"), "{output}");
}

#[test]
#[ignore = "needs the simulated driver"]
fn an_iteration_is_three_launches_and_moves_only_the_halo() {
    let trace = NamedTempFile::new().unwrap();
    let output = job(&[&format!("CUDASIM_TRACE={}", path(&trace)), ""], "20").unwrap();
    let trace = std::fs::read_to_string(&trace).unwrap();
    let events = |op: &'static str| trace.lines().filter(move |line| line.contains(&format!("\"op\":\"{op}\"")));
    let iterations: usize = output.split_once(" iterations").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap();

    // There are two solves, the first of one iteration. Each begins with a launch, and ends by fetching `x`.
    assert_eq!(events("launch").count(), 3 * (iterations + 1) + 2);
    let of_the_halo = events("d2h").filter(|line| line.contains("\"bytes\":160")).count();
    assert_eq!(events("d2h").count(), iterations + 1 + 2);
    assert!(of_the_halo > iterations);
}
